package comm

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A PartialError is that of a group, or of [Requests.WaitAll], in which some calls have had their effect and others have not.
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
