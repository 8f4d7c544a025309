package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/transport"
)

// A driver with nothing to do spins, then yields its core, then sleeps.
const (
	spinFor  = 50 * time.Microsecond
	yieldFor = 2 * time.Millisecond
	// minPolls matters where ranks so outnumber cores that one yield outlasts yieldFor. They would all sleep and wake in every step.
	minPolls = 16
	// yieldsPerGosched lets this process's other goroutines run too, without paying for that on every yield.
	yieldsPerGosched = 8
	// pollsPerClock keeps the clock off the path of a quick answer.
	pollsPerClock = 32
	// maxTimelessPolls ends the spinning under a clock that stands still, as that of testing/synctest does.
	maxTimelessPolls = 128
)

// waiting is who drives the engine.
type waiting struct {
	driving   bool
	followers []*Request // of the goroutines that wait while another drives
	wokeOther bool       // a goroutine has been made runnable, and may need this one's processor
	polls     uint
	pumped    bool // some link is, or has been

	waiter  *transport.Waiter
	asleep  bool
	bedroom sync.Mutex // held while the waiter is in use
}

// await returns when r is over. It drives if no other goroutine does.
func (e *Engine) await(ctx context.Context, r *Request) {
	for r.awaited = true; r.pending > 0; {
		if e.driving {
			e.follow(ctx, r)
		} else {
			e.turns++
			e.drive(ctx, r)
		}
		if r.pending > 0 && ctx.Err() != nil {
			e.cancel(ctx, r)
			ctx = context.Background() // what could not be withdrawn ends within the grace period
		}
	}
	if !e.driving {
		e.rouse()
	}
}

func (e *Engine) follow(ctx context.Context, r *Request) {
	e.followers = append(e.followers, r)
	r.watched = true
	if e.asleep {
		e.waiter.Wake() // a helper makes way for a caller
	}
	e.unlock()
	select {
	case <-r.wake:
	case <-r.done:
	case <-ctx.Done():
	}
	e.lock()
	r.watched = false
	i := slices.Index(e.followers, r)
	e.followers = slices.Delete(e.followers, i, i+1)
}

// wakeFollower tells the goroutine that follows r, if there is one, that r is over.
func (e *Engine) wakeFollower(r *Request) {
	if r.watched {
		signal(r.wake)
		e.wokeOther = true
	}
}

// rouse sees to it that somebody looks at the outstanding work.
func (e *Engine) rouse() {
	switch {
	case e.asleep:
		e.waiter.Wake()
	case e.driving:
	case len(e.followers) > 0:
		signal(e.followers[0].wake)
	default:
		e.prune()
		if e.busy() {
			e.summonHelper()
		}
	}
}

// drive makes progress until r is over or ctx ends. For the helper r is nil, and it stops when a caller can take over.
func (e *Engine) drive(ctx context.Context, r *Request) {
	e.driving, e.wokeOther = true, false
	var idle idleness
	var still lull
	for e.shouldDrive(r) {
		e.tick()
		if e.progress() {
			idle = idleness{}
		} else {
			if e.dealings != nil {
				e.beginLull(&still, r, &idle)
			}
			e.pause(ctx, &idle)
		}
		if still.since != 0 && idle.polls == 0 {
			e.endLull(&still, r)
		}
		if !e.shouldDrive(r) || ctx.Err() != nil {
			break
		}
		if e.wokeOther || e.knocking.Load() > 0 {
			e.wokeOther = false
			e.unlock()
			runtime.Gosched()
			e.lock()
		}
	}
	if still.since != 0 {
		e.endLull(&still, r)
	}
	e.driving = false
}

func (e *Engine) shouldDrive(r *Request) bool {
	if r == nil {
		return e.busy() && len(e.followers) == 0
	}
	return r.pending > 0
}

// idleness is how long a driver has had nothing to do.
type idleness struct {
	polls    int
	since    time.Time
	yielding bool
}

func (e *Engine) pause(ctx context.Context, idle *idleness) {
	// Go looks at the network only when it has nothing else to run, or every 10 ms.
	if e.pumped && slices.ContainsFunc(e.active, func(p *peer) bool { return p.pumped }) {
		e.doze(ctx, idle)
		return
	}
	idle.polls++
	if !idle.yielding && !e.Crowded && idle.polls%pollsPerClock != 0 {
		sys.Pause()
		return
	}
	if idle.since.IsZero() {
		idle.since = time.Now()
	}
	switch waited := time.Since(idle.since); {
	case waited >= yieldFor && idle.polls >= minPolls || waited == 0 && idle.polls >= maxTimelessPolls || len(e.active) == 0: // with no link to poll, it waits for one to be made
		e.doze(ctx, idle)
	case waited >= spinFor || e.Crowded:
		idle.yielding = true
		e.yield()
	}
}

// doze sleeps, unless a last look at all links finds something to do.
func (e *Engine) doze(ctx context.Context, idle *idleness) {
	*idle = idleness{}
	if !e.sweep() && e.busy() && e.ready.head == nil {
		e.sleep(ctx)
	}
}

func (e *Engine) yield() {
	toGoroutines := e.OneProcess || e.polls%yieldsPerGosched == 0
	e.unlock()
	defer e.lock()
	if toGoroutines {
		runtime.Gosched()
	} else {
		sys.Yield()
	}
}

// giveWay lets other goroutines, and on a crowded host other processes, do what a polling caller is waiting for.
func (e *Engine) giveWay() {
	e.unlock()
	defer e.lock()
	runtime.Gosched()
	if e.Crowded && !e.OneProcess {
		sys.Yield()
	}
}

// sleep returns when a link is ready, ctx ends or another goroutine has changed something.
func (e *Engine) sleep(ctx context.Context) {
	for _, p := range e.linked {
		if p.link != nil {
			p.link.Watch(e.waiter, p.hasOutput())
		}
	}
	e.bedroom.Lock()
	e.asleep = true
	e.unlock()
	e.waiter.Wait(ctx)
	e.bedroom.Unlock()
	e.lock()
	e.asleep = false
}
