package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// The kinds of fault. Package comm documents them.
var (
	ErrInvalid   = errors.New("invalid argument")
	ErrClosed    = errors.New("the communicator is closed")
	ErrPeerLost  = errors.New("lost a peer")
	ErrAborted   = errors.New("the communicator has failed")
	ErrMismatch  = errors.New("ranks disagree")
	ErrTruncated = errors.New("message too long")
	ErrNoRoom    = errors.New("no room in the send buffer")
)

// A Fault is why a call failed.
type Fault struct {
	Op   string
	Peer int // the other rank at fault, or NoPeer
	Err  error
}

// and returns one fault for two, either of which may be nil.
func (f *Fault) and(other *Fault) *Fault {
	if f == nil || other == nil {
		return cmp.Or(f, other)
	}
	both := &Fault{Op: f.Op, Peer: f.Peer, Err: fmt.Errorf("%w; %w", f.Err, other.Err)}
	if f.Peer == NoPeer {
		both.Peer = other.Peer
	}
	return both
}

// Invalid returns an error of the kind ErrInvalid.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// A Notice carries a failure of a team from the rank that found it to the others.
type Notice struct {
	Culprit int
	Class   Class
	Text    string
}

// A Class is the kind of a Notice.
type Class uint8

// The classes.
const (
	GaveUp Class = iota
	TimedOut
	Lost
	Mismatch
	Died // stands for a loss, in a test
)

// err returns the notice as an error. A cancellation does not unwrap to context.Canceled, which callers take for
// their own doing and pass over in silence.
func (n Notice) err() error {
	switch n.Class {
	case TimedOut:
		return fmt.Errorf("%w: %s: %w", ErrAborted, n.Text, context.DeadlineExceeded)
	case Lost:
		return fmt.Errorf("%w: %s", ErrPeerLost, n.Text)
	case Mismatch:
		return fmt.Errorf("%w: %s", ErrMismatch, n.Text)
	}
	return fmt.Errorf("%w: %s", ErrAborted, n.Text)
}
