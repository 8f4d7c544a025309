package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
)

// maxFaults is how often this rank may fail to join the same members before it leaves them to go on without it.
const maxFaults = 3

// A JoinFunc makes this rank's part of a new job. It must return soon after ctx ends, leave nothing behind if it
// fails, and wrap the errors of package control. The job must not depend on ctx afterwards.
type JoinFunc = func(ctx context.Context, id control.ID, rank, size int) error

// A Request is how one rank wants to recover.
type Request struct {
	// Lost ranks, numbered as in the current generation, have only a second to answer. One that does is kept, because
	// a broken link may be blamed on the wrong rank. So a rank is gone only if its endpoint is closed or silent.
	Lost     []int
	Stall    time.Duration // how long a wait may take before it is logged; zero is never
	Minority bool          // if this rank leads, it needs no quorum
}

// An Outcome describes the new job.
type Outcome struct {
	Gone    []int            // ascending, in the numbers of the generation that has ended
	Service *control.Service // if this rank hosts the new job's; the caller closes it
}

// Recover waits until every rank has called it or is gone, and makes a new job of the former, in their old order.
// It calls join until that succeeds, and then returns nil. Calls must not overlap.
//
// After an error this rank is gone for the others, and every later call fails.
func (e *Endpoint) Recover(ctx context.Context, req Request, join JoinFunc) (Outcome, error) {
	agreeing, stop := context.WithCancel(ctx)
	a := e.newAgreement(agreeing, req)
	defer a.tasks.Wait()
	defer stop()
	defer context.AfterFunc(e.life, stop)()
	v, err := a.run(join)
	if err != nil {
		e.withdraw(err)
		a.closeService()
		return Outcome{}, err
	}
	gone := renumber(v.Gone, e.members)
	e.members = ranksExcept(len(e.addrs), v.Gone)
	e.update(func() { e.status.Leader = nobody })
	e.connectNeighbours(ctx)
	return Outcome{Gone: gone, Service: a.service}, nil
}

// run makes attempts until this rank is in a job, and returns that job's view.
func (a *agreement) run(join JoinFunc) (view, error) {
	faults := map[int]int{} // by the number of ranks gone, which tells one set of members from the next
	for {
		v, err := a.gather()
		if err == nil {
			err = a.commit(v)
		}
		if err != nil {
			return view{}, err
		}
		if err = a.form(v, join); err == nil {
			return v, nil
		}
		if a.life.Err() != nil {
			return view{}, a.interruption()
		}
		if a.ctx.Err() != nil {
			return view{}, fmt.Errorf("%w while the survivors' job was forming", a.ctx.Err())
		}
		a.log.Debug("the survivors' job did not form", zap.Error(err))
		if !blamesAnother(err) {
			faults[len(v.Gone)]++
			if faults[len(v.Gone)] == maxFaults {
				return view{}, fmt.Errorf("cannot join the survivors' job: %w", err)
			}
		}
	}
}

func blamesAnother(err error) bool {
	refusal, ok := errors.AsType[*control.Refusal](err)
	return ok && (refusal.Reason == control.RankLost || refusal.Reason == control.Abandoned)
}
