package recovery

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
)

// An agreement is one call of Recover, with what that knows of the other ranks.
// It belongs to the calling goroutine; the goroutines that watch ranks reach it through reports.
type agreement struct {
	*Endpoint
	Request
	ctx      context.Context
	tasks    sync.WaitGroup
	suspects []int // the ranks of Request.Lost, in original numbers
	gone     []int // the ranks that this one has given up on; others learn of them only once it commits to a view
	watched  map[int]bool
	statuses map[int]status // the latest from each rank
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
		watched: map[int]bool{}, statuses: map[int]status{}, reports: make(chan report, len(e.members)),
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

// startWatching does nothing for a rank that is watched already.
func (a *agreement) startWatching(rank int) {
	if a.watched[rank] {
		return
	}
	a.watched[rank] = true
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
