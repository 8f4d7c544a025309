package control

import (
	"context"
	"fmt"
	"slices"
)

// This file has what only a launcher asks of its service.

// Excuse counts as a heartbeat from every rank. A launcher calls it often while it keeps its ranks stopped.
func (s *Service) Excuse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for m := range s.members {
		m.heartbeats.Hear()
	}
}

// Repeat lets id serve one job after another, for ranks that are scripts of several programs.
// To a rank that comes again while others are still in the last job, the service is [Unavailable].
func (s *Service) Repeat(id ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[id.job].repeats = true
}

// renew starts the next job of an ID that repeats, if the last is over. Relays and newcomers belong to the ID, and stay.
func (s *Service) renew(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !j.repeats || !j.formed || j.ended == nil || s.closed || s.jobs[j.id.job] != j {
		return
	}
	s.ended = slices.DeleteFunc(s.ended, func(number uint64) bool { return number == j.id.job })
	j.size, j.formed, j.ended, j.culprit, j.shortestSilence = 0, false, nil, NoRank, 0
	j.members, j.finalPayloads = map[int]*member{}, map[int][]byte{}
	j.done, j.setDone = context.WithCancel(context.Background())
	if j.exited != NoRank {
		j.abandon(j.exited)
	}
}

// abandon ends a job that is forming, because the process of a rank that it waits for is gone.
func (j *job) abandon(rank int) {
	j.culprit = rank
	j.end(Refuse(RankLost, rank, fmt.Sprintf("rank %d exited without joining the job", rank)))
}
