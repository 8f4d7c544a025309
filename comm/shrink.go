package comm

import (
	"context"
	"errors"
	"fmt"
	"time"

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
// Call it on a job's first communicator, the one from [Init], [Join], [Local], [Comm.Grow] or Shrink itself. It fails that communicator
// on every rank, unless it has failed already, and closes it and all that were made from it. It then waits until every
// other rank has called Shrink too, or is gone. If ctx ends first, the others count this rank as gone.
//
// At most one side of a partition goes on. The survivors must outnumber the ranks that they cannot reach, or equal them
// and have the lowest rank. Ranks that are known to have exited do not count. The other side gets [ErrAborted], unless
// it has [WithMinority].
//
// A collective may have succeeded on some ranks and failed on others, so the survivors must agree on where to resume.
// [Comm.Agree] helps with that, and [Elastic] does all of it.
func (c *Comm) Shrink(ctx context.Context) (survivors *Comm, gone []int, err error) {
	return c.shrink(ctx, "shrink", 0)
}

// Evict is [Comm.Shrink] that waits only so long for ranks that are alive. All ranks that are to go on must call it, as after a deadline
// has made a collective fail. They must be at least half of the living ranks, and a quorum, or else they go on waiting.
//
// A rank that comes later gets [ErrEvicted] from its Shrink or Evict, and may call [Comm.Rejoin].
func (c *Comm) Evict(ctx context.Context, after time.Duration) (survivors *Comm, gone []int, err error) {
	if c.usable() && after <= 0 {
		return nil, nil, c.invalid("evict", "the time to wait for late ranks is %v; give more than 0, or call Shrink", after)
	}
	return c.shrink(ctx, "evict", after)
}

func (c *Comm) shrink(ctx context.Context, op string, patience time.Duration) (survivors *Comm, gone []int, err error) {
	if err := c.checkFirst(ctx, op); err != nil {
		return nil, nil, err
	}
	began := c.clock()
	defer func() { _ = c.observed(op, began, NoRank, 0, err) }()
	next, gone, err := c.generation.Shrink(ctx, patience)
	if err != nil {
		return nil, nil, c.errorIn(op, explainRecovery(err))
	}
	return worldOf(next), gone, nil
}

// checkFirst is for the methods that only a job's first communicator has.
func (c *Comm) checkFirst(ctx context.Context, op string) error {
	switch {
	case !c.usable():
		return errNoComm()
	case ctx == nil:
		return c.invalid(op, "the context is nil; pass context.Background()")
	case c.generation == nil:
		return c.invalid(op, "this communicator was made from another; use the job's first one, and make this anew")
	}
	return nil
}

func explainRecovery(err error) error {
	switch {
	case errors.Is(err, ErrEvicted):
		return fmt.Errorf("%w: %w", ErrAborted, err)
	case errors.Is(err, recovery.ErrNoQuorum):
		return fmt.Errorf("%w: %w; to let both sides go on, give every rank comm.WithMinority(true)", ErrAborted, err)
	}
	return err
}
