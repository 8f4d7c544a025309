package comm

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A PartialError is that of a group, or of several [Requests], in which some calls have had their effect and others have not.
// Making them all again would send a message twice or lose one. So it matches [ErrPartial], and does not match the error
// of a context that has ended, on which a program may retry. It matches other causes, such as [ErrTruncated].
type PartialError struct {
	Done []int // the calls or requests that have succeeded, by their indexes from 0
	Err  error // why the others have not
}

// Error lists the calls that are done, and gives the cause.
func (e *PartialError) Error() string {
	return fmt.Sprintf("%v (those at indexes %v), so make only the others again: %v", ErrPartial, e.Done, e.Err)
}

// Unwrap returns [ErrPartial], and the causes that would not invite a retry.
func (e *PartialError) Unwrap() []error {
	causes := []error{e.Err}
	if joined, ok := e.Err.(joinedErrors); ok { //nolint:errorlint // It is this package's own, and not wrapped.
		causes = slices.Clone(joined)
	}
	return append(slices.DeleteFunc(causes, invitesRetry), ErrPartial)
}

// invitesRetry reports whether err says that a call was withdrawn, and can be made again.
func invitesRetry(err error) bool {
	return (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)) && !errors.Is(err, ErrFailed)
}

type joinedErrors []error

func (j joinedErrors) Error() string { return errors.Join(j...).Error() }

// outcomes are those of several requests that are reported together.
type outcomes struct {
	done      []int
	errs      []error
	withdrawn int
}

func (o *outcomes) add(index int, err error) {
	if err == nil {
		o.done = append(o.done, index)
	} else if o.errs = append(o.errs, err); invitesRetry(err) {
		o.withdrawn++
	}
}

// err joins the errors. Unless all of the requests or none can be made again, it says which are done.
func (o *outcomes) err() error {
	joined, all := errors.Join(o.errs...), len(o.errs)+len(o.done)
	if (o.withdrawn == 0 || o.withdrawn == all) && !errors.Is(joined, ErrPartial) {
		return joined
	}
	first, _ := errors.AsType[*Error](joined)
	return &Error{Op: first.Op, Rank: first.Rank, Peer: first.Peer, Err: &PartialError{Done: o.done, Err: joinedErrors(o.errs)}}
}
