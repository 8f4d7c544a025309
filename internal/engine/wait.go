package engine

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/progress"
)

// Wait returns when a started request is over.
func (r *Request) Wait() *call.Fault {
	e := r.comm.engine
	if !r.over.Load() || r.fault != nil {
		e.driver.Locked(func() {
			r.span.Enter(e.tracer.Clock())
			r.claimed = true
			r.await(context.Background())
		})
	}
	return r.comm.report(r.fault)
}

// Over reports whether a started request is over. It does no work, and takes no lock.
func (r *Request) Over() bool { return r.over.Load() }

// Done returns a channel that is closed when a started request is over.
func (r *Request) Done() <-chan struct{} {
	d := r.comm.engine.driver
	d.Lock()
	defer d.Unlock()
	if r.done == nil {
		r.done = make(chan struct{})
		if r.latch.IsOpen() {
			close(r.done)
		}
	}
	r.awaited = true
	if !r.latch.IsOpen() {
		d.Hurry()
	}
	return r.done
}

// GiveWay lets others run, for a caller that polls in a loop.
func (c *Comm) GiveWay() { c.engine.driver.GiveWay() }

// byEngine yields the runs of requests that share an engine.
func byEngine(requests []*Request) iter.Seq2[*Engine, []*Request] {
	return func(yield func(*Engine, []*Request) bool) {
		for len(requests) > 0 {
			e, n := requests[0].comm.engine, 1
			for n < len(requests) && requests[n].comm.engine == e {
				n++
			}
			if !yield(e, requests[:n]) {
				return
			}
			requests = requests[n:]
		}
	}
}

// Poll does what can be done for some started requests without waiting.
func Poll(requests ...*Request) {
	const maxTurns = 256
	for e, own := range byEngine(requests) {
		e.driver.Locked(func() {
			for _, r := range own {
				r.awaited = true
			}
			first := own[0]
			if e.driver.Driving() {
				return
			}
			entered := first.span.Enter(e.tracer.Clock())
			for turn := 0; turn < maxTurns && !first.latch.IsOpen() && e.poll(); turn++ {
				e.driver.Tick()
			}
			e.driver.Wake()
			if entered {
				e.tracer.Exit(&first.span)
			}
		})
	}
}

// An anyWait ends when any of some requests does.
type anyWait struct {
	latch progress.Latch
	since time.Duration
}

// AwaitAny returns when one of some started requests is over, or if there are none.
// If they are all of one engine, the caller drives it as any waiter does.
func AwaitAny(requests []*Request) {
	sets := map[*Engine][]*Request{}
	for e, own := range byEngine(requests) {
		sets[e] = append(sets[e], own...)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for e, own := range sets {
		if len(sets) == 1 {
			e.awaitAny(ctx, own)
			return
		}
		go func() {
			defer cancel()
			e.awaitAny(ctx, own)
		}()
	}
	if len(sets) > 0 {
		<-ctx.Done()
	}
}

// awaitAny takes the lock.
func (e *Engine) awaitAny(ctx context.Context, requests []*Request) {
	e.driver.Locked(func() {
		if slices.ContainsFunc(requests, (*Request).Over) {
			return
		}
		w := &anyWait{since: e.tracer.Clock()}
		for _, r := range requests {
			r.any, r.awaited = append(r.any, w), true
		}
		e.driver.Await(ctx, &w.latch, requests[0].idleTimer())
		for _, r := range requests {
			r.any = slices.DeleteFunc(r.any, func(other *anyWait) bool { return other == w })
		}
	})
}

// idleTimer returns what counts the idle time of a wait against the peer that the request is waiting for, or nil.
func (r *Request) idleTimer() progress.IdleTimer {
	if r == nil || r.comm.engine.tracer.Peers() == nil {
		return nil
	}
	return (*idleTimer)(r)
}

type idleTimer Request

func (r *idleTimer) BeginIdle() {
	peer := call.NoPeer
	for _, t := range r.tasks {
		if rank := t.awaited(); rank != call.NoPeer && (peer == call.NoPeer || t.call.Kind != call.Send) {
			peer = t.comm.JobRank(rank)
			if t.call.Kind != call.Send {
				break
			}
		}
	}
	r.comm.engine.tracer.BeginIdle(peer)
}

func (r *idleTimer) EndIdle() { r.comm.engine.tracer.EndIdle(&r.span) }
