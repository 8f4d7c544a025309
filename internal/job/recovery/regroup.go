package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
)

// maxFaults is how often this rank may fail to join the same members before it leaves them to go on without it.
const maxFaults = 3

// A JoinFunc makes this rank's part of a new job. It must return soon after ctx ends, leave nothing behind if it
// fails, and wrap the errors of package bootstrap. The job must not depend on ctx afterwards.
type JoinFunc = func(ctx context.Context, id control.ID, rank, size int) error

// A Request is how one rank wants to recover.
type Request struct {
	// Lost ranks, numbered as in the current generation, have only a second to answer. One that does is kept, because
	// a broken link may be blamed on the wrong rank. So a rank is gone only if its standby is closed or silent.
	Lost     []int
	Stall    time.Duration // before a wait is logged; zero is for ever
	Minority bool          // if this rank leads, it needs no quorum
}

// An Outcome describes the new job.
type Outcome struct {
	Gone    []int              // ascending, in the numbers of the generation that has ended
	Service *bootstrap.Service // if this rank hosts the new job's; the caller closes it
}

// Regroup waits until every rank has called it or is gone, and makes a new job of the former, in their old order.
// It calls join until that succeeds, and then returns nil. Calls must not overlap.
//
// After an error this rank is gone for the others, and every later call fails.
func (s *Standby) Regroup(ctx context.Context, req Request, join JoinFunc) (Outcome, error) {
	m := s.newMeeting(ctx, req)
	defer m.adjourn()
	p, err := m.run(join)
	if err != nil {
		s.retire(err)
		m.closeService()
		return Outcome{}, err
	}
	gone := renumber(p.Gone, s.members)
	s.members = ranksExcept(len(s.addrs), p.Gone)
	s.update(func() { s.status.Follows = nobody })
	s.meetNeighbours(ctx)
	return Outcome{Gone: gone, Service: m.service}, nil
}

// run goes round until this rank is in a job, and returns that job's plan.
func (m *meeting) run(join JoinFunc) (plan, error) {
	faults := map[int]int{} // by the number of ranks gone, which tells one set of members from the next
	for {
		p, err := m.gather()
		if err == nil {
			err = m.commit(p)
		}
		if err != nil {
			return plan{}, err
		}
		if err = m.form(p, join); err == nil {
			return p, nil
		}
		if m.life.Err() != nil {
			return plan{}, m.interruption()
		}
		if m.ctx.Err() != nil {
			return plan{}, fmt.Errorf("%w while the survivors' job was forming", m.ctx.Err())
		}
		m.log.Debug("the survivors' job did not form", zap.Error(err))
		if !blamesAnother(err) {
			faults[len(p.Gone)]++
			if faults[len(p.Gone)] == maxFaults {
				return plan{}, fmt.Errorf("cannot join the survivors' job: %w", err)
			}
		}
	}
}

func blamesAnother(err error) bool {
	var refusal *control.Refusal
	return errors.As(err, &refusal) && (refusal.Reason == control.RankLost || refusal.Reason == control.Abandoned)
}
