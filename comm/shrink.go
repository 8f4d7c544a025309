package comm

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/internal/job/recovery"
)

// WithMinority sets whether [Comm.Shrink] goes on without a majority of the ranks. Each side of a network partition then becomes
// a job of its own, so use it only if that does no harm. Give it to all ranks, since the lowest survivor's setting counts.
func WithMinority(allowed bool) Option {
	return Option{func(o *settings) { o.Minority = allowed }}
}

// Shrink recovers from a failure. It returns a new communicator of the surviving ranks, in their old order, and the old
// numbers of the ranks that are gone: dead, cut off or closed. All survivors get the same result.
//
// Call it on a job's first communicator, the one from [Init], [Join], [Local] or Shrink itself. It fails that communicator
// on every rank, unless it has failed already, and closes it and all that were made from it. It then waits until every
// other rank has called Shrink too, or is gone. If ctx ends first, the others count this rank as gone.
//
// At most one side of a partition goes on. The survivors must outnumber the ranks that they cannot reach, or equal them
// and have the lowest rank. Ranks that are known to have exited do not count. The other side gets [ErrAborted], unless
// it has [WithMinority].
//
// A collective may have succeeded on some ranks and failed on others, so the survivors must agree on where to resume.
func (c *Comm) Shrink(ctx context.Context) (survivors *Comm, gone []int, err error) {
	switch {
	case !c.usable():
		return nil, nil, errNoComm()
	case ctx == nil:
		return nil, nil, c.invalid("shrink", "the context is nil; pass context.Background()")
	case c.generation == nil:
		return nil, nil, c.invalid("shrink", "this communicator was made from another; shrink the job's first one, and make this anew")
	}
	began := c.clock()
	defer func() { _ = c.observed("shrink", began, NoRank, 0, err) }()
	next, gone, err := c.generation.Shrink(ctx)
	if errors.Is(err, recovery.ErrExcluded) {
		err = fmt.Errorf("%w: %w", ErrAborted, err)
	} else if errors.Is(err, recovery.ErrNoQuorum) {
		err = fmt.Errorf("%w: %w; to let both sides go on, give every rank comm.WithMinority(true)", ErrAborted, err)
	}
	if err != nil {
		return nil, nil, c.errorIn("shrink", err)
	}
	return worldOf(next), gone, nil
}
