package call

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

// Invalid returns an error of the kind ErrInvalid.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// A Fault is why a call failed.
type Fault struct {
	Op   string
	Peer int // the other rank at fault, or NoPeer
	Err  error
	// Partial says that some calls of the group have had their effect, and Done which of all have succeeded.
	Partial bool
	Done    []int
}

// And returns one fault for two, either of which may be nil.
func (f *Fault) And(other *Fault) *Fault {
	if f == nil || other == nil {
		return cmp.Or(f, other)
	}
	both := &Fault{Op: f.Op, Peer: f.Peer, Err: fmt.Errorf("%w; %w", f.Err, other.Err)}
	if f.Peer == NoPeer {
		both.Peer = other.Peer
	}
	return both
}

// Blamed is an error of an operation's local work that another rank has caused.
type Blamed struct {
	error
	Peer int
}

// Blame returns err with the rank at fault.
func Blame(peer int, err error) error { return Blamed{err, peer} }

func (b Blamed) Unwrap() error { return b.error }

// Fatal marks the error of a call whose communicator has failed as ErrFailed. The result is also of the kind of cause,
// the communicator's own error, since the call may have met something else first, such as the end of its context.
func Fatal(err, cause error) error { return fatal{err, cause} }

type fatal struct {
	error
	cause error
}

func (f fatal) Unwrap() error { return f.error }

func (f fatal) Is(target error) bool {
	return target == ErrFailed || (target == ErrAborted || target == ErrPeerLost || target == ErrMismatch) && errors.Is(f.cause, target)
}

// Cancelled returns the error of a call whose context ended while it waited for a peer, which may be NoPeer.
func Cancelled(ctx context.Context, peer int) error {
	err := fmt.Errorf("%w%s", ctx.Err(), WaitingFor(peer))
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, foreign{cause})
	}
	return err
}

// WaitingFor returns the end of a sentence that names a peer, or nothing for NoPeer.
func WaitingFor(peer int) string {
	if peer == NoPeer {
		return ""
	}
	return fmt.Sprintf(" while waiting for rank %d", peer)
}

// A foreign error is the cause of a context's end. It hides its kind, since it may be the failure of another communicator.
type foreign struct{ error }

func (f foreign) Is(target error) bool {
	kinds := []error{ErrInvalid, ErrClosed, ErrPeerLost, ErrAborted, ErrFailed, ErrMismatch, ErrTruncated, ErrNoRoom, ErrPartial}
	return !slices.Contains(kinds, target) && errors.Is(f.error, target)
}

func (f foreign) As(target any) bool { return errors.As(f.error, target) }

// A Notice carries the failure of a communicator from the rank that found it to the others.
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

// Blame returns a notice with a formatted text.
func (c Class) Blame(culprit int, format string, args ...any) Notice {
	return Notice{Culprit: culprit, Class: c, Text: fmt.Sprintf(format, args...)}
}

// Err returns the notice as an error. A cancellation does not unwrap to context.Canceled, which callers take for
// their own doing and ignore.
func (n Notice) Err() error {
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
