package control

import (
	"bufio"
	"io"
	"sync"
	"time"
)

// MaxBacklog is how many bytes of messages may wait for a peer that does not read.
const MaxBacklog = 64 << 20

// YieldFor bounds how long one outbox waits for others. It is well below the 250 ms that a rank with a closed link
// waits for word of the cause.
const YieldFor = 100 * time.Millisecond

// An Outbox queues the encoded messages of one stream, so that no sender waits for the peer and many share a write.
type Outbox struct {
	mu       sync.Mutex
	wake     sync.Cond
	next     batch
	hold     []turn // for the batch that the next message joins
	finished bool
	stopped  chan struct{} // closed when deliver returns
}

// A turn is over when an outbox has written a batch, or never will.
type turn struct{ written, stopped <-chan struct{} }

type batch struct {
	messages [][]byte
	bytes    int
	written  chan struct{} // nil unless somebody waits for it
	after    []turn        // what it waits for, briefly
}

// NewOutbox returns an empty Outbox.
func NewOutbox() *Outbox {
	o := &Outbox{stopped: make(chan struct{})}
	o.wake.L = &o.mu
	return o
}

// Post queues a message, which other outboxes may share. It reports false if the backlog has no room.
func (o *Outbox) Post(encoded []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.bytes > MaxBacklog {
		return false
	}
	o.add(encoded)
	return true
}

func (o *Outbox) add(encoded []byte) {
	if !o.finished {
		o.next.messages = append(o.next.messages, encoded)
		o.next.after, o.hold = append(o.next.after, o.hold...), nil
		o.next.bytes += min(len(encoded), headerSize+MaxNote) // a table may be over the limit by itself
		o.wake.Signal()
	}
}

// MoveTo passes what is queued to another outbox. Nothing may be delivering this one.
func (o *Outbox) MoveTo(other *Outbox) {
	o.Finish()
	b, _ := o.take()
	for _, encoded := range b.messages {
		other.Post(encoded)
	}
}

// Written returns a channel that is closed once all that is queued now has been written. After a failure it never is.
func (o *Outbox) Written() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.written == nil {
		o.next.written = make(chan struct{})
		o.wake.Signal()
	}
	return o.next.written
}

// YieldTo holds back the next message until the other outboxes have written what they have now or have stopped.
func (o *Outbox) YieldTo(others []*Outbox) {
	var after []turn
	for _, other := range others {
		after = append(after, turn{other.Written(), other.stopped})
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hold = append(o.hold, after...)
}

func (b batch) awaitTurn() {
	if b.after == nil {
		return
	}
	giveUp := time.After(YieldFor)
	for _, other := range b.after {
		select {
		case <-other.written:
		case <-other.stopped:
		case <-giveUp:
			return
		}
	}
}

// Finish makes deliver return after what is already queued, and then last. If the backlog is full, only last is sent.
func (o *Outbox) Finish(last ...Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.bytes > MaxBacklog {
		o.next = batch{}
	}
	for _, msg := range last {
		o.add(msg.Encode())
	}
	o.finished = true
	o.wake.Signal()
}

// Deliver writes the messages to stream until the outbox is finished or a write fails.
func (o *Outbox) Deliver(stream io.Writer) {
	defer close(o.stopped)
	w := bufio.NewWriter(stream)
	for more := true; more; {
		var b batch
		b, more = o.take()
		b.awaitTurn()
		for _, encoded := range b.messages {
			_, _ = w.Write(encoded) // Flush repeats the error
		}
		if w.Flush() != nil {
			o.Finish()
			return
		}
		if b.written != nil {
			close(b.written)
		}
	}
}

func (o *Outbox) take() (b batch, more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.next.messages) == 0 && o.next.written == nil && !o.finished {
		o.wake.Wait()
	}
	b, o.next = o.next, batch{}
	return b, !o.finished
}
