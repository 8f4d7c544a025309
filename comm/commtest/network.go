package commtest

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/transport"
)

// A Network is an in-process transport whose links a test can delay, cut or silence. Give it to one job with
// [comm.WithTransports]. Its methods may be called from any goroutine, before the job starts or while it runs,
// whether or not the two ranks have talked yet. They act on both directions.
//
// Ranks are numbered as in the job's first communicator, and those made from it share its links. A rank that the job
// does not have fails the test. Only the links are affected: ranks still tell each other of failures, as they would
// through the bootstrap service.
//
// [comm.Comm.Shrink] makes a new job, whose links have no faults. From then on the methods take the new numbers.
type Network struct {
	t testing.TB

	mu        sync.Mutex // guards the endpoints, wires and lanes too
	endpoints []*endpoint
	job       *job // the latest
}

// A job is the ranks that share one numbering.
type job struct {
	size      int // 0 until it starts
	listening map[int]bool
	wires     map[pair]*wire
}

func newJob() *job { return &job{listening: map[int]bool{}, wires: map[pair]*wire{}} }

// A pair is two ranks, the lower first.
type pair [2]int

// NewNetwork returns a network with no faults.
func NewNetwork(t testing.TB) *Network { return &Network{t: t, job: newJob()} }

// Delay makes bytes take d to pass between ranks a and b. It also applies to those on their way, so a test can hold
// messages back with a long delay and release them with a delay of 0. Making a link takes five such trips.
func (n *Network) Delay(a, b int, d time.Duration) {
	n.t.Helper()
	if d < 0 {
		n.t.Errorf("commtest: the delay is %v; give 0 or more", d)
		return
	}
	n.change(a, b, func(w *wire) { w.delay = d })
}

// Cut breaks the link between ranks a and b for good, as a reset does. Bytes on their way are lost.
// Once a call needs the link, the job fails with [comm.ErrPeerLost].
func (n *Network) Cut(a, b int) {
	n.t.Helper()
	n.change(a, b, func(w *wire) { w.cut = true })
}

// Silence makes all bytes between ranks a and b vanish for good, with no sign at either end. A call that needs the link
// waits until its context ends or the limit of [comm.WithSilenceLimit] is reached.
func (n *Network) Silence(a, b int) {
	n.t.Helper()
	n.change(a, b, func(w *wire) { w.silent = true })
}

func (n *Network) change(a, b int, apply func(*wire)) {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	p := pairOf(a, b)
	if err := n.job.check(p); err != nil {
		n.t.Error(err)
		return
	}
	w := n.job.wire(p)
	apply(w)
	for l := range w.links {
		l.in.wake()
	}
}

func pairOf(a, b int) pair { return pair{min(a, b), max(a, b)} }

func (j *job) check(p pair) error {
	switch {
	case p[0] < 0 || p[0] == p[1]:
		return fmt.Errorf("commtest: there is no link between ranks %d and %d; give two different ranks, from 0", p[0], p[1])
	case j.size > 0 && p[1] >= j.size:
		return fmt.Errorf("commtest: there is no link between ranks %d and %d; the job has ranks 0 to %d", p[0], p[1], j.size-1)
	}
	return nil
}

func (j *job) wire(p pair) *wire {
	if j.wires[p] == nil {
		j.wires[p] = &wire{links: map[*link]bool{}}
	}
	return j.wires[p]
}

// Name implements [transport.Transport].
func (*Network) Name() string { return "commtest" }

// Listen implements [transport.Transport].
func (n *Network) Listen(_ context.Context, cfg transport.Config) (transport.Endpoint, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.job.listening[cfg.Rank] { // a rank listens once for each job
		n.job = newJob()
	}
	n.job.listening[cfg.Rank] = true
	if n.job.size == 0 {
		n.job.size = cfg.Size
		for p := range n.job.wires {
			if err := n.job.check(p); err != nil {
				n.t.Error(err)
			}
		}
	}
	e := &endpoint{network: n, job: n.job, index: len(n.endpoints), rank: cfg.Rank, Listener: heaplink.NewListener()}
	n.endpoints = append(n.endpoints, e)
	return e, nil
}
