package recovery

import (
	"context"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A refused connection does not show that a rank on another host has merely exited. A firewall may have refused it, or
// the rank may have gone on behind a partition, and finished. What shows it is the orderly end of a connection that was
// open before: the kernel sends that when a process dies, and after all that the process wrote. So ranks watch their
// neighbours from the start, and a rank never ends a connection in order before it has said which ranks it has excluded.

const (
	// maxNeighbours bounds what a large job pays. In a job of up to 17 ranks, all are neighbours.
	maxNeighbours = 16
	// neighbourSilence is never enforced. It asks for heartbeats, so that no address translator forgets the connection.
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
	answered, failed bool // guarded by the endpoint's lock
}

// connectNeighbours returns once this rank and its neighbours watch each other, so that its exit is seen
// even if it dies at once. It waits no more than a second.
func (e *Endpoint) connectNeighbours(ctx context.Context) {
	chosen := slices.DeleteFunc(neighboursOf(e.rank, e.members), func(rank int) bool { return e.hosts[rank] == e.hosts[e.rank] })
	for rank, n := range e.neighbours {
		if !contains(chosen, rank) {
			n.stop()
			delete(e.neighbours, rank)
		}
	}
	for _, rank := range chosen {
		if e.neighbours[rank] == nil {
			e.neighbours[rank] = e.watchNeighbour(rank)
		}
	}
	ctx, stop := new(heartbeat.Listener).WithLimit(ctx, suspectSilence)
	defer stop()
	for connected, changed := e.neighboursConnected(); !connected; connected, changed = e.neighboursConnected() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		case <-e.life.Done():
			return
		}
	}
}

func (e *Endpoint) watchNeighbour(rank int) *neighbour {
	ctx, stop := context.WithCancel(e.life)
	n := &neighbour{stop: stop}
	e.spawn(func() {
		for ctx.Err() == nil {
			_ = e.watch(ctx, rank, watcher{e.rank, neighbourSilence, true}, new(heartbeat.Listener), func(status) {
				if !n.answered {
					e.update(func() { n.answered = true })
				}
			})
			if !n.failed {
				e.update(func() { n.failed = true })
			}
			if own, _ := e.statusFor(e.rank); contains(own.Exited, rank) {
				return
			}
			timed.Wait(ctx.Done(), rewatchDelay)
		}
	})
	return n
}

// neighboursConnected reports whether every neighbour and this rank watch each other, or that has failed.
// It also returns a channel that is closed when the answer may have changed.
func (e *Endpoint) neighboursConnected() (bool, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for rank, n := range e.neighbours {
		if !n.failed && (!n.answered || !e.watchedBy[rank]) {
			return false, e.changed
		}
	}
	return true, e.changed
}

// recordExit records whether a rank has been seen to exit. One that answers again has not.
func (e *Endpoint) recordExit(rank int, exited bool) {
	if own, _ := e.statusFor(e.rank); contains(own.Exited, rank) == exited {
		return
	}
	e.update(func() {
		e.status.Exited = slices.DeleteFunc(union(e.status.Exited, []int{rank}), func(r int) bool { return r == rank && !exited })
	})
}

// exclude makes ranks gone for good. Should this process die before it has told them, their connections are reset,
// so that they do not take that for a mere exit.
func (e *Endpoint) exclude(ranks []int) {
	e.update(func() {
		e.status.Gone = union(e.status.Gone, ranks)
		for conn, w := range e.watchers {
			if contains(ranks, w.Rank) {
				_ = conn.SetLinger(0) // it fails only if the connection has ended
			}
		}
	})
}
