package comm

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/regroup"
)

// Shrink recovers from a failure. It returns a new communicator of the ranks that are left, in their old order,
// and the numbers here of those that are gone: dead, cut off or closed. All that are left get the same.
//
// It is for a job's first communicator, the one from [Init], [Join], [Local] or Shrink itself. It fails that on every
// rank, if nothing has yet, and closes it with all that were made from it. It then waits until every other rank has
// called it too, or is gone. If ctx ends first, this rank is gone to the others.
//
// A collective may have succeeded on some ranks and failed on others, so the survivors must agree on where to resume.
func (c *Comm) Shrink(ctx context.Context) (survivors *Comm, gone []int, err error) {
	switch {
	case !c.usable():
		return nil, nil, errNoComm()
	case ctx == nil:
		return nil, nil, c.invalid("shrink", "the context is nil; pass context.Background()")
	case c.team != c.team.Engine().World():
		return nil, nil, c.invalid("shrink", "this communicator was made from another; shrink the job's first one, and make this anew")
	}
	began := c.clock()
	defer func() { _ = c.noted("shrink", began, NoRank, 0, err) }()
	e, gone, err := job.Shrink(ctx, c.team.Engine())
	if errors.Is(err, regroup.ErrExcluded) {
		err = fmt.Errorf("%w: %w", ErrAborted, err)
	}
	if err != nil {
		return nil, nil, &Error{Op: "shrink", Rank: c.Rank(), Peer: NoRank, Err: err}
	}
	return &Comm{team: e.World()}, gone, nil
}
