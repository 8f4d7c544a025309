package recovery

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A refused connection does not show that a rank on another host has merely exited. A firewall may have refused it, or
// the rank may have gone on behind a partition, and finished. What shows it is the orderly end of a connection that was
// open before: the kernel sends that when a process dies, and after all that the process wrote. So ranks watch their
// neighbours from the start, and a rank never ends a connection in order before it has said whom it has left out.

const (
	// maxNeighbours bounds what a large job pays. Up to one more than this, all ranks are neighbours.
	maxNeighbours = 16
	// neighbourSilence is never enforced. It asks for signs of life, so that no address translator forgets the connection.
	neighbourSilence = 4 * time.Minute
	rewatchDelay     = 10 * time.Second
)

// neighboursOf returns ranks at even distances around the generation. Each has this rank among its own.
func neighboursOf(rank int, generation []int) (neighbours []int) {
	size := len(generation)
	number, _ := slices.BinarySearch(generation, rank)
	for i := 1; i <= maxNeighbours/2; i++ {
		if distance := max(i, i*size/(maxNeighbours+1)); distance < size {
			neighbours = union(neighbours, []int{generation[(number+distance)%size], generation[(number+size-distance)%size]})
		}
	}
	return neighbours
}

// A neighbour is a rank on another host that this one watches for as long as both are in the job.
type neighbour struct {
	stop             context.CancelFunc
	answered, failed bool // guarded by the standby's lock
}

// meetNeighbours returns once this rank and its neighbours watch each other, so that it may die at once and still be
// seen to. It waits no more than a second.
func (s *Standby) meetNeighbours(ctx context.Context) {
	chosen := slices.DeleteFunc(neighboursOf(s.rank, s.members), func(rank int) bool { return s.hosts[rank] == s.hosts[s.rank] })
	maps.DeleteFunc(s.neighbours, func(rank int, n *neighbour) bool {
		if !contains(chosen, rank) {
			n.stop()
		}
		return !contains(chosen, rank)
	})
	for _, rank := range chosen {
		if s.neighbours[rank] == nil {
			s.neighbours[rank] = s.watchNeighbour(rank)
		}
	}
	ctx, stop := new(heartbeat.Listener).WithLimit(ctx, suspectSilence)
	defer stop()
	for met, changed := s.hasMet(); !met; met, changed = s.hasMet() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		case <-s.life.Done():
			return
		}
	}
}

func (s *Standby) watchNeighbour(rank int) *neighbour {
	ctx, stop := context.WithCancel(s.life)
	n := &neighbour{stop: stop}
	s.spawn(func() {
		for ctx.Err() == nil {
			_ = s.watch(ctx, rank, watcher{uint32(s.rank), neighbourSilence, true}, new(heartbeat.Listener), func(status) {
				if !n.answered {
					s.update(func() { n.answered = true })
				}
			})
			if !n.failed {
				s.update(func() { n.failed = true })
			}
			if own, _ := s.statusFor(s.rank); contains(own.Exited, rank) {
				return
			}
			select {
			case <-time.After(rewatchDelay):
			case <-ctx.Done():
			}
		}
	})
	return n
}

// hasMet also returns a channel that is closed when the answer may have changed.
func (s *Standby) hasMet() (bool, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rank, n := range s.neighbours {
		if !n.failed && (!n.answered || !s.watchedBy[rank]) {
			return false, s.changed
		}
	}
	return true, s.changed
}

// noteExit records whether a rank has been seen to exit. One that answers again has not.
func (s *Standby) noteExit(rank int, exited bool) {
	if own, _ := s.statusFor(s.rank); contains(own.Exited, rank) == exited {
		return
	}
	s.update(func() {
		s.status.Exited = slices.DeleteFunc(union(s.status.Exited, []int{rank}), func(r int) bool { return r == rank && !exited })
	})
}

// leaveOut makes ranks gone for good. Should this process die before it has told them, their connections are reset.
func (s *Standby) leaveOut(ranks []int) {
	s.update(func() {
		s.status.Gone = union(s.status.Gone, ranks)
		for conn, w := range s.watchers {
			if contains(ranks, int(w.Rank)) {
				_ = conn.SetLinger(0) // it fails only if the connection has ended
			}
		}
	})
}
