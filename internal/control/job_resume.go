package control

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

const (
	// probeEvery is how long a rank may take to connect to a resumed job before the service checks that it is alive.
	probeEvery = 250 * time.Millisecond
	// maxProbes is how many ranks are checked at once. In a large job, most late ranks are only waiting their turn.
	maxProbes = 16
	// maxFinalPayloads bounds how many a closing service passes on. Losing one only makes the report of a mismatch less exact.
	maxFinalPayloads = 1024
)

// A Liveness holds what is needed to judge whether a rank is silent.
type Liveness struct {
	Silence time.Duration
	Process heartbeat.Process
}

// Resume starts to serve a job that has outlived another service. left is as [Session.Successor] returns it.
// Each other rank gets a placeholder, which holds its events until it connects. Until then the service calls alive for it
// now and then, and reports it lost if that returns false. The channel is closed once all have connected, or the job is over.
func (s *Service) Resume(ranks []Liveness, left map[int][]byte, alive func(rank int) bool) (ID, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, err := s.start(RandomID(s.addr, s.tls))
	if err != nil {
		return ID{}, nil, err
	}
	j.size, j.formed = len(ranks), true
	var awaited []*member
	for rank, p := range ranks {
		if final, gone := left[rank]; !gone {
			m := newMember(nil)
			m.rank, j.members[rank], awaited = rank, m, append(awaited, m)
			m.heartbeats.Meet(p.Process)
			s.watch(j, m, p.Silence)
		} else if final != nil {
			j.finalPayloads[rank] = final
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

// await returns when a rank has connected or is lost. Once the job has failed it waits only briefly,
// for the rank to come and hear the cause.
func (s *Service) await(j *job, m *member, probes chan struct{}, alive func(rank int) bool) {
	var probing chan<- struct{} // nil during the pause before each probe
	for pause := time.After(probeEvery); ; {
		select {
		case <-m.gone:
			return
		case <-j.done.Done():
			s.mu.Lock()
			expected := j.members[m.rank] == m
			s.mu.Unlock()
			if expected {
				new(heartbeat.Listener).AwaitSilence(drainTimeout, m.gone)
			}
			return
		case <-pause:
			probing = probes
		case probing <- struct{}{}:
			if !alive(m.rank) {
				s.mu.Lock()
				j.remove(m, kindLost)
				s.mu.Unlock()
			}
			<-probes
			probing, pause = nil, time.After(probeEvery)
		}
	}
}

// takeOver replaces the placeholder of a rank that has connected to a resumed job.
func (j *job) takeOver(m, placeholder *member) {
	m.rank, m.sends, m.lastSend, j.members[placeholder.rank] = placeholder.rank, placeholder.sends, placeholder.lastSend, m
	m.hasTable.Store(true)
	placeholder.out.moveTo(m.out)
	close(placeholder.gone)
	j.introduceHost(m)
}

// handOver sends the final payloads to the rank that is to serve the job next.
func (j *job) handOver() {
	if len(j.members) == 0 {
		return
	}
	successor := j.members[slices.Max(slices.Collect(maps.Keys(j.members)))]
	ranks := slices.Collect(maps.Keys(j.finalPayloads))
	for _, rank := range ranks[:min(len(ranks), maxFinalPayloads)] {
		successor.post(message{Kind: kindFinalPayload, Rank: rank, Body: j.finalPayloads[rank]}.frame())
	}
}
