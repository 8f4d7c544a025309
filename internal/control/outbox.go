package control

import (
	"bufio"
	"io"
	"sync"
	"time"
)

// maxBacklog is how many bytes of messages may wait for a peer that does not read.
const maxBacklog = 64 << 20

// maxYield bounds how long one outbox waits for others. It is well below the 250 ms for which a rank with a closed link
// waits to be told the cause.
const maxYield = 100 * time.Millisecond

// An outbox queues the frames of one stream, so that no sender waits for the peer and many frames share one write.
// Its methods are safe for concurrent use.
type outbox struct {
	mu       sync.Mutex
	wake     sync.Cond
	next     batch
	hold     []turn // what the batch of the next frame must wait for
	finished bool
	stopped  chan struct{} // closed when deliver returns
}

// A turn is over when an outbox has written a batch, or never will.
type turn struct{ written, stopped <-chan struct{} }

type batch struct {
	frames  [][]byte
	bytes   int
	written chan struct{} // nil unless somebody waits for it
	after   []turn        // what it waits for, up to maxYield
}

func newOutbox() *outbox {
	o := &outbox{stopped: make(chan struct{})}
	o.wake.L = &o.mu
	return o
}

// post queues a frame, which other outboxes may share. It reports false if the backlog has no room.
func (o *outbox) post(frame []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.bytes > maxBacklog {
		return false
	}
	o.add(frame)
	return true
}

func (o *outbox) add(frame []byte) {
	if !o.finished {
		o.next.frames = append(o.next.frames, frame)
		o.next.after, o.hold = append(o.next.after, o.hold...), nil
		o.next.bytes += min(len(frame), maxFrame) // a table may be over the limit by itself
		o.wake.Signal()
	}
}

// moveTo passes what is queued to another outbox. Nothing may be delivering this one.
func (o *outbox) moveTo(other *outbox) {
	o.finish()
	b, _ := o.take()
	for _, frame := range b.frames {
		other.post(frame)
	}
}

// written returns a channel that is closed once all that is queued now has been written. After a failure it never is.
func (o *outbox) written() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.written == nil {
		o.next.written = make(chan struct{})
		o.wake.Signal()
	}
	return o.next.written
}

// yieldTo holds back the next message until the other outboxes have written what they have now or have stopped.
func (o *outbox) yieldTo(others []*outbox) {
	var after []turn
	for _, other := range others {
		after = append(after, turn{other.written(), other.stopped})
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hold = append(o.hold, after...)
}

func (b batch) awaitTurn() {
	if b.after == nil {
		return
	}
	giveUp := time.After(maxYield)
	for _, other := range b.after {
		select {
		case <-other.written:
		case <-other.stopped:
		case <-giveUp:
			return
		}
	}
}

// finish makes deliver return after what is already queued, and then last. If the backlog is full, only last is sent.
func (o *outbox) finish(last ...message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.bytes > maxBacklog {
		o.next = batch{}
	}
	for _, msg := range last {
		o.add(msg.frame())
	}
	o.finished = true
	o.wake.Signal()
}

// deliver writes the messages to stream until the outbox is finished or a write fails.
func (o *outbox) deliver(stream io.Writer) {
	defer close(o.stopped)
	w := bufio.NewWriter(stream)
	for more := true; more; {
		var b batch
		b, more = o.take()
		b.awaitTurn()
		for _, frame := range b.frames {
			_, _ = w.Write(frame) // Flush repeats the error
		}
		if w.Flush() != nil {
			o.finish()
			return
		}
		if b.written != nil {
			close(b.written)
		}
	}
}

func (o *outbox) take() (b batch, more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.next.frames) == 0 && o.next.written == nil && !o.finished {
		o.wake.Wait()
	}
	b, o.next = o.next, batch{}
	return b, !o.finished
}
