package control

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

const (
	// probeEvery is how long a rank may take to come to a resumed job before it is looked for.
	probeEvery = 250 * time.Millisecond
	// maxProbes is how many are looked for at once. In a large job, most that are late are only waiting their turn.
	maxProbes = 16
	// maxLastWords bounds what a closing service passes on. Without them a mismatch is only described less well.
	maxLastWords = 1024
)

// A Remainder is a job whose service has gone.
type Remainder struct {
	Ranks []Pulse
	Left  map[int][]byte // the ranks that have, and their last words where those are known
}

// A Pulse is what it takes to tell whether a rank is silent.
type Pulse struct {
	Silence time.Duration
	Process heartbeat.Process
}

// Resume starts to serve a job that has outlived another service. Each rank that has not left gets a placeholder,
// which holds its events until it connects. Until then the service calls alive for it now and then, and reports it lost
// if that returns false. The channel is closed once all have connected, or the job is over.
func (s *Service) Resume(rest Remainder, alive func(rank int) bool) (ID, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, err := s.start(RandomID(s.addr, false))
	if err != nil {
		return ID{}, nil, err
	}
	j.size, j.formed = len(rest.Ranks), true
	var awaited []*member
	for rank, p := range rest.Ranks {
		if words, left := rest.Left[rank]; !left {
			m := newMember(nil)
			m.rank, j.members[rank], awaited = rank, m, append(awaited, m)
			m.pulse.Meet(p.Process)
			s.watch(j, m, p.Silence)
		} else if words != nil {
			j.lastWords[rank] = words
		}
	}
	arrived := make(chan struct{})
	s.running.Go(func() {
		defer close(arrived)
		var all sync.WaitGroup
		probes := make(chan struct{}, maxProbes)
		for _, m := range awaited {
			all.Go(func() { s.await(j, m, probes, alive) })
		}
		all.Wait()
	})
	return j.id, arrived, nil
}

// await returns when a rank has come, or the job is over.
func (s *Service) await(j *job, m *member, probes chan struct{}, alive func(rank int) bool) {
	var probing chan<- struct{} // nil during the pause before each probe
	for pause := time.After(probeEvery); ; {
		select {
		case <-m.gone:
			return
		case <-j.done.Done():
			return
		case <-pause:
			probing = probes
		case probing <- struct{}{}:
			if !alive(m.rank) {
				s.mu.Lock()
				j.remove(m, Lost)
				s.mu.Unlock()
			}
			<-probes
			probing, pause = nil, time.After(probeEvery)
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
		sent++
		if sent <= maxLastWords {
			successor.post(Message{Kind: KindLastWords, Rank: rank, Body: words}.Encode())
		}
	}
}
