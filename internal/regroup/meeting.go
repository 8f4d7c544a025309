package regroup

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
	ctx      context.Context
	end      context.CancelCauseFunc
	tasks    sync.WaitGroup
	suspects []int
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

func (s *Standby) newMeeting(ctx context.Context, lost []int) *meeting {
	m := &meeting{Standby: s, watched: map[int]bool{}, heard: map[int]status{}, news: make(chan news, len(s.members))}
	m.ctx, m.end = context.WithCancelCause(ctx)
	for number, rank := range s.members {
		if rank != s.rank && slices.Contains(lost, number) {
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

func (m *meeting) isGone(rank int) bool { return contains(m.status.Gone, rank) }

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
		err := m.watch(m.ctx, rank, contains(m.suspects, rank), func(st status) { post(news{rank: rank, status: st}) })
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
		m.heard[n.rank] = n.status
		m.drop(n.status.Gone)
	case n.rank == m.rank || isOwnFault(n.err):
		m.retire(fmt.Errorf("cannot look for the other ranks: %w", n.err))
	default:
		m.log.Debug("a rank is gone", zap.Int("original rank", n.rank), zap.Error(n.err))
		m.drop([]int{n.rank})
	}
}

// drop counts ranks as gone. One rank's word is enough, so no member of a new job is one that another has dropped.
func (m *meeting) drop(ranks []int) {
	if contains(ranks, m.rank) {
		m.retire(ErrExcluded)
	} else if slices.ContainsFunc(ranks, func(rank int) bool { return !m.isGone(rank) }) {
		m.update(func() { m.status.Gone = union(m.status.Gone, ranks) })
	}
}
