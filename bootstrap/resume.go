package bootstrap

import (
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/control"
)

const (
	// probeEvery is how long a rank may take to come to a resumed job before it is looked for.
	probeEvery = 250 * time.Millisecond
	// maxLastWords bounds what a closing service passes on. Without them a mismatch is only described less well.
	maxLastWords = 1024
)

// Resume gives each rank that has not left a member with no connection, which holds its events until it comes.
func (s jobKeeper) Resume(rest control.Remainder, alive func(rank int) bool) (control.ID, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, err := s.start(control.RandomID(s.addr, false))
	if err != nil {
		return control.ID{}, nil, err
	}
	j.size, j.formed = rest.Size, true
	var awaited []*member
	for rank := range rest.Size {
		if words, left := rest.Left[rank]; !left {
			m := newMember(nil)
			m.rank, j.members[rank], awaited = rank, m, append(awaited, m)
			s.watch(j, m, rest.Silence)
		} else if words != nil {
			j.lastWords[rank] = words
		}
	}
	arrived := make(chan struct{})
	s.running.Go(func() {
		defer close(arrived)
		s.await(j, awaited, alive)
	})
	return j.id, arrived, nil
}

// await returns when the ranks have come, or the job is over.
func (s *Service) await(j *job, awaited []*member, alive func(rank int) bool) {
	for _, m := range awaited {
		for waiting := true; waiting; {
			select {
			case <-m.gone:
				waiting = false
			case <-j.done.Done():
				return
			case <-time.After(probeEvery):
				if !alive(m.rank) {
					s.mu.Lock()
					j.remove(m, control.Lost)
					s.mu.Unlock()
				}
			}
		}
	}
}

// takeOver puts a rank that has come to a resumed job in the place of the member that stood for it.
func (j *job) takeOver(m, standIn *member) {
	m.rank, m.tells, m.lastTell, j.members[standIn.rank] = standIn.rank, standIn.tells, standIn.lastTell, m
	m.hasTable.Store(true)
	standIn.out.MoveTo(m.out)
	close(standIn.gone)
	j.introduceHost(m)
}

// handOver gives the last words that the job has to the rank that is to serve it next.
func (j *job) handOver() {
	if len(j.members) == 0 {
		return
	}
	successor, sent := j.members[slices.Max(slices.Collect(maps.Keys(j.members)))], 0
	for rank, words := range j.lastWords {
		if sent++; sent <= maxLastWords {
			successor.post(control.Message{Kind: control.KindLastWords, Rank: rank, Body: words}.Encode())
		}
	}
}
