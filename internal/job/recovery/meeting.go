package recovery

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
)

// A meeting is what one call of Regroup knows of the other ranks.
type meeting struct {
	*Standby
	Request
	ctx      context.Context
	end      context.CancelCauseFunc
	tasks    sync.WaitGroup
	suspects []int
	gone     []int // what this rank has given up on, which binds it only once it joins a job
	watched  map[int]bool
	heard    map[int]status // the latest from each rank
	news     chan news
	service  *bootstrap.Service // of the last plan that this rank made
}

// news is a rank's status, or the reason why there will be no more.
type news struct {
	rank   int
	status status
	err    error
}

func (s *Standby) newMeeting(ctx context.Context, req Request) *meeting {
	m := &meeting{Standby: s, Request: req, gone: s.status.Gone, watched: map[int]bool{}, heard: map[int]status{}, news: make(chan news, len(s.members))}
	m.ctx, m.end = context.WithCancelCause(ctx)
	for number, rank := range s.members {
		if rank != s.rank && slices.Contains(req.Lost, number) {
			m.suspects = append(m.suspects, rank)
		}
	}
	m.tasks.Go(func() {
		select {
		case <-s.life.Done():
			m.end(context.Cause(s.life))
		case <-m.ctx.Done():
		}
	})
	return m
}

// adjourn ends all that the meeting started, but for its service.
func (m *meeting) adjourn() {
	m.end(nil)
	m.tasks.Wait()
}

// interruption returns why the meeting cannot go on, if so.
func (m *meeting) interruption() error {
	if m.life.Err() != nil {
		return context.Cause(m.life)
	}
	return m.ctx.Err()
}

func (m *meeting) isGone(rank int) bool { return contains(m.gone, rank) }

// startWatching does nothing for a rank that is watched already.
func (m *meeting) startWatching(rank int) {
	if m.watched[rank] {
		return
	}
	m.watched[rank] = true
	post := func(n news) {
		select {
		case m.news <- n:
		case <-m.ctx.Done():
		}
	}
	m.tasks.Go(func() {
		err := m.watchUntilSilent(m.ctx, rank, contains(m.suspects, rank), func(st status) { post(news{rank: rank, status: st}) })
		post(news{rank: rank, err: err})
	})
}

// absorb takes in n and whatever else is queued, since the caller then goes over all ranks.
func (m *meeting) absorb(n news) {
	m.note(n)
	for range len(m.news) {
		m.note(<-m.news)
	}
}

func (m *meeting) note(n news) {
	switch {
	case m.interruption() != nil, m.isGone(n.rank):
	case n.err == nil:
		m.hear(n.rank, n.status)
	case isOwnFault(n.err):
		m.retire(fmt.Errorf("cannot look for the other ranks: %w", n.err))
	default:
		m.log.Debug("a rank is gone", zap.Int("original rank", n.rank), zap.Error(n.err))
		m.drop([]int{n.rank})
	}
}

func (m *meeting) hear(rank int, st status) {
	m.heard[rank] = st
	if p, ok := m.invitationFrom(rank); ok && len(p.Unreached) > 0 {
		m.retire(m.noQuorum(p.Unreached)) // now, since the leader's end comes next
	}
	m.drop(st.Gone) // so no member of a new job is one that another has left out
	if st.Follows > m.rank {
		m.drop([]int{rank}) // it has given up on this one
	}
}

func (m *meeting) invitationFrom(rank int) (plan, bool) {
	if inv := m.heard[rank].Invitation; inv != nil && rank == m.status.Follows && inv.Ticket == m.status.Ticket {
		return inv.Plan, true
	}
	return plan{}, false
}

func (m *meeting) drop(ranks []int) {
	if slices.ContainsFunc(ranks, func(rank int) bool { return !m.isGone(rank) }) {
		m.gone = union(m.gone, ranks)
	}
}
