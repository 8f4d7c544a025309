package comm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// The kinds of error, for errors.Is. The error of a call whose context ended also matches that context's error,
// unless it is [ErrPartial].
var (
	// ErrFailed matches every error that means that the communicator has failed, and no other.
	// Such an error also matches the kind of its cause: [ErrPeerLost], [ErrAborted] or [ErrMismatch].
	ErrFailed = call.ErrFailed
	// ErrInvalid means that an argument is bad; the call did nothing. If it was a collective, the communicator stays usable
	// only if that collective was invalid on every rank and had no key, or was of an object that could not be encoded.
	ErrInvalid = call.ErrInvalid
	// ErrClosed means that this rank has closed the communicator.
	ErrClosed = call.ErrClosed
	// ErrPeerLost means that a rank died, cannot be reached, or closed its communicator while it was needed.
	ErrPeerLost = call.ErrPeerLost
	// ErrAborted means that some rank, perhaps this one, called Abort, or cancelled a call that others depended on.
	ErrAborted = call.ErrAborted
	// ErrEvicted means that the other ranks have gone on without this one, which was late or silent. Such an error also matches [ErrAborted].
	ErrEvicted = recovery.ErrExcluded
	// ErrMismatch means that two ranks disagree about a collective, or about the type of a message.
	ErrMismatch = call.ErrMismatch
	// ErrTruncated means that a message was longer than the buffer of its receive.
	ErrTruncated = call.ErrTruncated
	// ErrNoRoom means that a buffered send did not fit the send buffer; the call did nothing.
	ErrNoRoom = call.ErrNoRoom
	// ErrPartial means that some calls of a group have had their effect and others have not. See [PartialError].
	ErrPartial = call.ErrPartial
)

// An Error says which operation failed on which rank, and why.
type Error struct {
	Op   string // such as "allreduce", "receive" or "join"
	Rank int    // the rank that got the error, or NoRank
	Peer int    // the other rank at fault or waited for, or NoRank
	Err  error
}

// Error names the operation and the rank, and says what went wrong.
func (e *Error) Error() string {
	if e.Rank == NoRank {
		return fmt.Sprintf("tutti: %s: %v", e.Op, e.Err)
	}
	return fmt.Sprintf("tutti: %s on rank %d: %v", e.Op, e.Rank, e.Err)
}

// Unwrap returns Err, for errors.Is and errors.As.
func (e *Error) Unwrap() error { return e.Err }

func (c *Comm) errorOf(fault *call.Fault) error {
	if fault == nil {
		return nil
	}
	return errorOn(c.Rank(), fault)
}

func errorOn(rank int, fault *call.Fault) error {
	err := &Error{Op: fault.Op, Rank: rank, Peer: fault.Peer, Err: fault.Err}
	if fault.Partial {
		err.Err = &PartialError{Done: slices.Clone(fault.Done), Err: fault.Err}
	}
	return err
}

// errorIn is for an error that no other rank has caused.
func (c *Comm) errorIn(op string, err error) error {
	return &Error{Op: op, Rank: c.Rank(), Peer: NoRank, Err: err}
}

func (c *Comm) invalid(op, format string, args ...any) error {
	return c.errorIn(op, fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...)))
}

// invalid is for a bad argument outside any communicator.
func invalid(op, format string, args ...any) error { return (*Comm)(nil).invalid(op, format, args...) }

func errNoComm() error {
	return invalid("call", "there is no communicator; get one from Init, Join or Local, and check their error; Split gives nil to a rank that joins none")
}

// joinError gives an error of the bootstrap service the kind and the peer that other errors have.
func joinError(rank int, err error) error {
	failure := &Error{Op: "join", Rank: rank, Peer: NoRank, Err: err}
	if errors.Is(err, control.ErrMalformedID) || errors.Is(err, netaddr.ErrBusy) {
		failure.Err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if refusal, ok := errors.AsType[*control.Refusal](err); ok {
		kind := ErrAborted
		switch refusal.Reason {
		case control.NoSuchJob:
			kind = ErrInvalid
		case control.Conflict:
			kind = ErrMismatch
		case control.RankLost:
			kind = ErrPeerLost
		}
		failure.Err = fmt.Errorf("%w: %w", kind, err)
		if refusal.Rank != rank && refusal.Rank >= 0 {
			failure.Peer = refusal.Rank
		}
	}
	return failure
}

// A PartialError is the error of a group of calls, or of several [Requests], of which some have taken effect and others have not.
// Retrying them all would send a message twice or lose one. So it matches [ErrPartial], and never the error of a context
// that has ended, which a program might retry on. It does match other causes, such as [ErrTruncated].
type PartialError struct {
	Done []int // the calls or requests that have succeeded, by their indexes from 0
	Err  error // why the others have not
}

// Error lists the calls that are done, and gives the cause.
func (e *PartialError) Error() string {
	return fmt.Sprintf("%v (those at indexes %v), so make only the others again: %v", ErrPartial, e.Done, e.Err)
}

// Unwrap returns [ErrPartial], and the causes other than the end of a context.
func (e *PartialError) Unwrap() []error {
	causes := []error{e.Err}
	if joined, ok := e.Err.(joinedErrors); ok { //nolint:errorlint // It is this package's own, and not wrapped.
		causes = slices.Clone(joined)
	}
	return append(slices.DeleteFunc(causes, isRetryable), ErrPartial)
}

// isRetryable reports whether err says that a call was withdrawn, and can be made again.
func isRetryable(err error) bool {
	return (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)) && !errors.Is(err, ErrFailed)
}

type joinedErrors []error

func (j joinedErrors) Error() string { return errors.Join(j...).Error() }

// outcomes collects the results of several requests that are reported together.
type outcomes struct {
	done []int
	errs []error
}

func (o *outcomes) add(index int, err error) {
	if err == nil {
		o.done = append(o.done, index)
	} else {
		o.errs = append(o.errs, err)
	}
}

// err joins the errors. Unless all of the requests or none can be made again, it says which are done.
func (o *outcomes) err() error {
	joined, someRetry := errors.Join(o.errs...), slices.ContainsFunc(o.errs, isRetryable)
	allRetry := len(o.done) == 0 && !slices.ContainsFunc(o.errs, func(err error) bool { return !isRetryable(err) })
	if (!someRetry || allRetry) && !errors.Is(joined, ErrPartial) {
		return joined
	}
	first, _ := errors.AsType[*Error](joined)
	return &Error{Op: first.Op, Rank: first.Rank, Peer: first.Peer, Err: &PartialError{Done: o.done, Err: joinedErrors(o.errs)}}
}
