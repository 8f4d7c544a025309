package control

import (
	"context"
	"io"
	"os"
	"time"
)

// unreadWithin is how long an interrupted inbox waits for a message that may have arrived already.
const unreadWithin = 10 * time.Millisecond

// An inbox reads a stream's messages on a goroutine of its own, so that a wait for one can be interrupted.
// A deadline on the stream would not do: yamux ignores it while a frame has arrived in part, which a partition can cause.
type inbox struct {
	arrivals             chan arrival
	interrupted, dropped context.Context
	interrupt            context.CancelFunc // makes next fail once it has nothing more
	drop                 context.CancelFunc // makes next fail at once, and the rest be discarded
}

type arrival struct {
	message
	err error
}

func newInbox() *inbox {
	in := &inbox{arrivals: make(chan arrival)}
	in.dropped, in.drop = context.WithCancel(context.Background())
	in.interrupted, in.interrupt = context.WithCancel(context.Background())
	return in
}

// receive runs until the stream ends. It goes on reading when nobody listens, or the service would cut this rank off.
// Frames up to and including the table may have tableLimit bytes.
func (in *inbox) receive(stream io.Reader, tableLimit int) {
	for limit := tableLimit; ; {
		msg, err := readMessage(stream, limit)
		if msg.Kind == kindTable {
			limit = maxFrame
		}
		select {
		case in.arrivals <- arrival{msg, err}:
		case <-in.dropped.Done():
		}
		if err != nil {
			return
		}
	}
}

func (in *inbox) next() (message, error) {
	var giveUp <-chan time.Time
	for interrupted := in.interrupted.Done(); ; {
		select {
		case a := <-in.arrivals:
			return a.message, a.err
		case <-interrupted:
			interrupted, giveUp = nil, time.After(unreadWithin)
		case <-giveUp:
			in.drop()
			return message{}, os.ErrDeadlineExceeded
		case <-in.dropped.Done():
			return message{}, io.EOF
		}
	}
}
