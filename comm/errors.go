package comm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// The kinds of error, for errors.Is. The error of a call whose context ended also matches that context's error,
// unless it is [ErrPartial].
var (
	// ErrFailed matches every error that means that the communicator has failed, and no other.
	// Such an error also matches the kind of its cause: [ErrPeerLost], [ErrAborted] or [ErrMismatch].
	ErrFailed = call.ErrFailed
	// ErrInvalid is a bad argument; the call did nothing. If it was a collective, the communicator stays usable
	// only if that collective was invalid on every rank.
	ErrInvalid = call.ErrInvalid
	// ErrClosed is a call on a communicator that this rank has closed.
	ErrClosed = call.ErrClosed
	// ErrPeerLost means that a rank died, cannot be reached, or closed its communicator while it was needed.
	ErrPeerLost = call.ErrPeerLost
	// ErrAborted means that some rank, perhaps this one, called Abort, or gave up a call that others depended on.
	ErrAborted = call.ErrAborted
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

func (c *Comm) invalid(op, format string, args ...any) error {
	return &Error{Op: op, Rank: c.Rank(), Peer: NoRank, Err: fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))}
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
