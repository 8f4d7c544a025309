// Package heaplink makes links between goroutines from rings on the heap.
package heaplink

import (
	"context"
	"sync/atomic"

	"github.com/tutti/tutti/internal/link/ring"
	"github.com/tutti/tutti/transport"
)

// Pair returns the two ends of a link, sized for a job of that many ranks.
func Pair(ranks int) (transport.Link, transport.Link) {
	mem := make([]byte, ring.Size(ranks))
	a, b := new(link), new(link)
	a.End, b.End = ring.NewEnd(mem, 0, b.wake), ring.NewEnd(mem, 1, a.wake)
	return a, b
}

// Loop returns a link that reads what it writes. It carries a rank's messages to itself.
func Loop() transport.Link {
	l := new(link)
	l.End = ring.NewLoop(l.wake)
	return l
}

type link struct {
	*ring.End
	waiter atomic.Pointer[transport.Waiter]
}

// wake is the ring's doorbell. The ring calls it only after Watch has set the waiter.
func (l *link) wake() { l.waiter.Load().Wake() }

func (*link) Pumped() bool { return false }

func (l *link) Watch(w *transport.Waiter, write bool) {
	l.waiter.Store(w)
	if !l.Sleep(write) {
		w.Wake()
	}
}

func (l *link) Close(context.Context) error {
	l.Shut()
	return nil
}
