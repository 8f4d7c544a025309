package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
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
	Lost  []int
	Stall time.Duration // how long a wait may take before it is logged; zero is never
	// Patience, unless zero, is how long this rank waits for ranks that are alive before it may evict them.
	Patience time.Duration
	Minority bool // if this rank leads, it needs no quorum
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

// An agreement is one call of Recover, with what that knows of the other ranks.
// It belongs to the calling goroutine; the goroutines that watch ranks reach it through reports.
type agreement struct {
	*Endpoint
	Request
	ctx      context.Context
	tasks    sync.WaitGroup
	suspects []int             // the ranks of Request.Lost, in original numbers
	gone     []int             // the ranks that this one has given up on; others learn of them only once it commits to a view
	watched  map[int]time.Time // since when
	statuses map[int]status    // the latest from each rank
	reports  chan report
	service  *control.Service // of the last view that this rank made
}

// A report is a watched rank's status, or the reason why there will be no more.
type report struct {
	rank   int
	status status
	err    error
}

func (e *Endpoint) newAgreement(ctx context.Context, req Request) *agreement {
	a := &agreement{
		Endpoint: e, Request: req, ctx: ctx, gone: e.status.Gone,
		watched: map[int]time.Time{}, statuses: map[int]status{}, reports: make(chan report, len(e.members)),
	}
	for number, rank := range e.members {
		if rank != e.rank && slices.Contains(req.Lost, number) {
			a.suspects = append(a.suspects, rank)
		}
	}
	return a
}

// interruption returns why the agreement cannot go on, if so.
func (a *agreement) interruption() error {
	if a.life.Err() != nil {
		return context.Cause(a.life)
	}
	return a.ctx.Err()
}

func (a *agreement) isGone(rank int) bool { return contains(a.gone, rank) }

func (a *agreement) isWatched(rank int) bool { return !a.watched[rank].IsZero() }

// startWatching does nothing for a rank that is watched already.
func (a *agreement) startWatching(rank int) {
	if a.isWatched(rank) {
		return
	}
	a.watched[rank] = time.Now()
	post := func(r report) {
		select {
		case a.reports <- r:
		case <-a.ctx.Done():
		}
	}
	a.tasks.Go(func() {
		err := a.watchUntilSilent(a.ctx, rank, contains(a.suspects, rank), func(st status) { post(report{rank: rank, status: st}) })
		post(report{rank: rank, err: err})
	})
}

// absorb applies r and all other queued reports at once, since the caller then does work for every rank.
func (a *agreement) absorb(r report) {
	a.apply(r)
	for range len(a.reports) {
		a.apply(<-a.reports)
	}
}

func (a *agreement) apply(r report) {
	switch {
	case a.interruption() != nil, a.isGone(r.rank):
	case r.err == nil:
		a.hear(r.rank, r.status)
	case isOwnFault(r.err):
		a.withdraw(fmt.Errorf("cannot look for the other ranks: %w", r.err))
	default:
		a.log.Debug("a rank is gone", zap.Int("original rank", r.rank), zap.Error(r.err))
		a.drop([]int{r.rank})
	}
}

func (a *agreement) hear(rank int, st status) {
	a.statuses[rank] = st
	if v, ok := a.invitationFrom(rank); ok && len(v.Unreached) > 0 {
		a.withdraw(a.noQuorum(v.Unreached)) // do it now, before the leader's exit makes this rank look for another
	}
	a.drop(st.Gone) // so that no member of a new job has been excluded by another member
	if st.Leader > a.rank {
		a.drop([]int{rank}) // it follows a higher rank, so it has given up on this one
	}
}

// invitationFrom returns the view that rank offers, if it is the leader and answers this rank's current attempt.
func (a *agreement) invitationFrom(rank int) (view, bool) {
	if inv := a.statuses[rank].Invitation; inv != nil && rank == a.status.Leader && inv.Attempt == a.status.Attempt {
		return inv.View, true
	}
	return view{}, false
}

func (a *agreement) drop(ranks []int) {
	if slices.ContainsFunc(ranks, func(rank int) bool { return !a.isGone(rank) }) {
		a.gone = union(a.gone, ranks)
	}
}
