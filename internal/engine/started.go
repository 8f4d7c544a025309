package engine

import (
	"context"
	"slices"
)

// Wait returns when a started request is over.
func (r *Request) Wait() *Fault {
	e, errands := r.team.engine, false
	e.locked(func() {
		r.enter()
		r.awaited, r.claimed, errands = true, true, r.crew != nil
		if !errands {
			e.await(context.Background(), r)
		}
	})
	if errands {
		<-r.done // its runners drive
	}
	return r.team.report(r.fault)
}

// Test does what can be done without waiting, and reports whether a started request is over.
func (r *Request) Test() (over bool) {
	e := r.team.engine
	e.locked(func() {
		r.awaited = true
		if r.pending > 0 && !e.driving {
			entered := r.enter()
			for turn := 0; turn < turnsPerSweep && r.pending > 0 && e.progress(); turn++ {
				e.tick()
			}
			e.rouse()
			if entered {
				r.exit()
			}
		}
		over = r.pending == 0
	})
	if over {
		<-r.done // its runners may be on their way out
	}
	return over
}

// GiveWay lets others run, for a caller that polls in a loop.
func (r *Request) GiveWay() {
	e := r.team.engine
	e.lock()
	defer e.unlock()
	e.giveWay()
}

// Done returns a channel that is closed when a started request is over.
func (r *Request) Done() <-chan struct{} {
	e := r.team.engine
	e.lock()
	defer e.unlock()
	r.awaited = true
	if r.pending > 0 {
		e.hurryHelper()
	}
	return r.done
}

// AwaitAny returns when one of some started requests is over, or if there are none.
// If they are all of one engine, the caller drives it as any waiter does.
func AwaitAny(requests []*Request) {
	byEngine := map[*Engine][]*Request{}
	for _, r := range requests {
		byEngine[r.team.engine] = append(byEngine[r.team.engine], r)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for e, own := range byEngine {
		if len(byEngine) == 1 {
			e.locked(func() { e.awaitAny(ctx, own) })
			return
		}
		go func() {
			defer cancel()
			e.locked(func() { e.awaitAny(ctx, own) })
		}()
	}
	if len(byEngine) > 0 {
		<-ctx.Done()
	}
}

// awaitAny waits for a stand-in: a request that has no calls, and that the engine does not list.
func (e *Engine) awaitAny(ctx context.Context, requests []*Request) {
	if slices.ContainsFunc(requests, func(r *Request) bool { return r.pending == 0 }) {
		return
	}
	standIn := &Request{pending: 1, wake: make(chan struct{}, 1)}
	standIn.since = e.Clock()
	for _, r := range requests {
		r.waiters, r.awaited = append(r.waiters, standIn), true
	}
	e.await(ctx, standIn)
	for _, r := range requests {
		r.waiters = slices.DeleteFunc(r.waiters, func(w *Request) bool { return w == standIn })
	}
}

func (e *Engine) endStandIn(r *Request) {
	r.pending = 0
	e.wakeFollower(r)
}
