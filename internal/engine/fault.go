package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// The kinds of fault. Package comm documents them.
var (
	ErrInvalid   = errors.New("invalid argument")
	ErrClosed    = errors.New("the communicator is closed")
	ErrPeerLost  = errors.New("lost a peer")
	ErrAborted   = errors.New("the communicator has failed")
	ErrFailed    = errors.New("the communicator is no longer usable")
	ErrPartial   = errors.New("only some of the calls were done")
	ErrMismatch  = errors.New("ranks disagree")
	ErrTruncated = errors.New("message too long")
	ErrNoRoom    = errors.New("no room in the send buffer")
)

// A Fault is why a call failed.
type Fault struct {
	Op   string
	Peer int // the other rank at fault, or NoPeer
	Err  error
	// Partial says that some calls of the group have had their effect, and Done which of all have succeeded.
	Partial   bool
	Done      []int
	cancelled bool // the call was withdrawn, as its context had ended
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

// A failure is an error of a call whose team has failed. It is also of the kind of the team's own error, its cause,
// since a call may have found something else first, such as the end of its context.
type failure struct {
	error
	cause error
}

func (f failure) Unwrap() error { return f.error }

func (f failure) Is(target error) bool {
	return target == ErrFailed || (target == ErrAborted || target == ErrPeerLost || target == ErrMismatch) && errors.Is(f.cause, target)
}

// A foreign error is the cause of a context's end. It may be the failure of another team, whose kind says nothing of this one.
type foreign struct{ error }

func (f foreign) Is(target error) bool {
	kinds := []error{ErrInvalid, ErrClosed, ErrPeerLost, ErrAborted, ErrFailed, ErrMismatch, ErrTruncated, ErrNoRoom, ErrPartial}
	return !slices.Contains(kinds, target) && errors.Is(f.error, target)
}

func (f foreign) As(target any) bool { return errors.As(f.error, target) }

// fatal marks the fault of a call as a failure, if its team has failed.
func (t *Team) fatal(f *Fault) *Fault {
	if t.fault != nil && errors.Is(t.fault.Err, ErrFailed) && !errors.Is(f.Err, ErrFailed) {
		return &Fault{Op: f.Op, Peer: f.Peer, Err: failure{f.Err, t.fault.Err}}
	}
	return f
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
