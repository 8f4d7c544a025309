package engine

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/progress"
)

// A Handle stands for calls that have been started. It is a value, so that Start allocates nothing.
// Its request is reused once it has succeeded, and the handle knows that by the request's count of successes.
type Handle struct {
	engine    *Engine
	request   *Request // nil if the calls succeeded at once
	successes uint64   // before this run
}

func (h Handle) succeeded() bool {
	return h.request == nil || h.request.successes.Load() != h.successes
}

// Over reports whether the calls are over. It does no work, and takes no lock.
func (h Handle) Over() bool {
	return h.succeeded() || h.request.failed.Load()
}

// Wait returns when the calls are over.
func (h Handle) Wait() (fault *call.Fault) {
	if h.succeeded() {
		return nil
	}
	if fault = h.await(); fault != nil {
		h.request.comm.report(fault)
	}
	return fault
}

// await takes the lock.
func (h Handle) await() (fault *call.Fault) {
	r, e := h.request, h.engine
	if !e.driver.TryLock() {
		e.driver.Lock()
	}
	returned := false
	defer e.driver.UnlockAfter(&returned)
	e.driver.Active()
	switch {
	case !h.succeeded() && (r.serial != 0 || !e.deferred.finish(r)):
		r.span.Enter(e.tracer.Clock())
		r.claimed = true
		r.waiters++
		e.deferred.submit()
		r.await(context.Background())
		r.waiters--
		fault = r.fault
		r.recycle()
	case e.hasTasks():
		e.driver.Assist()
	default:
		e.driver.Finished()
	}
	returned = true
	return fault
}

// Done returns a channel that is closed when the calls are over, or nil if they are.
func (h Handle) Done() <-chan struct{} {
	if h.Over() {
		return nil
	}
	r, d := h.request, h.engine.driver
	d.Lock()
	defer d.Unlock()
	if h.Over() {
		return nil
	}
	if r.done == nil {
		r.done = make(chan struct{})
	}
	r.awaited = true
	d.Hurry()
	return r.done
}

// GiveWay lets others run, for a caller that polls in a loop.
func (c *Comm) GiveWay() { c.engine.driver.GiveWay() }

// byEngine yields the runs of handles that share an engine.
func byEngine(handles []Handle) iter.Seq2[*Engine, []Handle] {
	return func(yield func(*Engine, []Handle) bool) {
		for len(handles) > 0 {
			e, n := handles[0].engine, 1
			for n < len(handles) && handles[n].engine == e {
				n++
			}
			if !yield(e, handles[:n]) {
				return
			}
			handles = handles[n:]
		}
	}
}

// Poll does what can be done for some started calls without waiting.
func Poll(handles ...Handle) {
	const maxTurns, maxTime = 256, 200 * time.Microsecond // a long call always has something to do
	for e, own := range byEngine(handles) {
		e.driver.Locked(func() {
			for _, h := range own {
				if !h.Over() {
					h.request.awaited = true
				}
			}
			first := own[0]
			if e.driver.Driving() || first.Over() {
				return
			}
			span := &first.request.span
			entered := span.Enter(e.tracer.Clock())
			for turn, began := 0, time.Now(); turn < maxTurns && !first.Over() && e.poll() && time.Since(began) < maxTime; turn++ {
				e.driver.Tick()
			}
			e.driver.Wake()
			if entered {
				e.tracer.Exit(span)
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
func AwaitAny(handles []Handle) {
	sets := map[*Engine][]Handle{}
	for e, own := range byEngine(handles) {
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
func (e *Engine) awaitAny(ctx context.Context, handles []Handle) {
	e.driver.Locked(func() {
		if slices.ContainsFunc(handles, Handle.Over) {
			return
		}
		w := &anyWait{since: e.tracer.Clock()}
		for _, h := range handles {
			h.request.any, h.request.awaited = append(h.request.any, w), true
		}
		e.driver.Await(ctx, &w.latch, handles[0].request.idleTimer())
		for _, h := range handles {
			h.request.any = slices.DeleteFunc(h.request.any, func(other *anyWait) bool { return other == w })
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
