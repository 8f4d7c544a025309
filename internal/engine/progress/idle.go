package progress

import (
	"context"
	"runtime"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
)

// A driver with nothing to do spins, then yields its core, then sleeps.
const (
	spinFor  = 50 * time.Microsecond
	yieldFor = 2 * time.Millisecond
	// minPolls matters where ranks so outnumber cores that one yield outlasts yieldFor. They would all sleep and wake in every step.
	minPolls = 16
	// maxYields matters under a CPU quota on a host with idle cores. A yield then returns at once, and only uses up the quota.
	maxYields = 256
	// yieldsPerGosched lets this process's other goroutines run too, without paying for that on every yield.
	yieldsPerGosched = 8
	// yieldsPerMove keeps the look at the CPU cheap.
	yieldsPerMove = 32
	// pollsPerClock keeps the clock off the path of a quick answer.
	pollsPerClock = 32
	// maxTimelessPolls ends the spinning under a clock that stands still, as that of testing/synctest does.
	maxTimelessPolls = 128
	// The fast path looks at a link so many times before it gives up. On an oversubscribed host it yields between looks.
	fastPolls, fastYields = 128, 16
)

// idleness is how long a driver has had nothing to do.
type idleness struct {
	polls    int
	since    time.Time
	yielding bool
	timer    IdleTimer
	timing   bool
}

func (i *idleness) begin() {
	if i.timer != nil && !i.timing {
		i.timing = true
		i.timer.BeginIdle()
	}
}

func (i *idleness) end() {
	if i.timing {
		i.timer.EndIdle()
	}
	i.polls, i.since, i.yielding, i.timing = 0, time.Time{}, false, false
}

func (d *Driver) pause(ctx context.Context, l *Latch, idle *idleness) {
	// Where goroutines move a link's bytes, spinning would hold them up: Go looks at the network only when it has nothing
	// else to run, or every 10 ms.
	pollable := d.work.Pollable()
	idle.polls++
	idle.yielding = idle.yielding || idle.polls == 1 && d.work.Remote()
	if pollable && !idle.yielding && !d.Oversubscribed && idle.polls%pollsPerClock != 0 {
		sys.Pause()
		return
	}
	if idle.since.IsZero() {
		idle.since = time.Now()
		idle.begin()
	}
	switch waited := time.Since(idle.since); {
	case !pollable || waited >= yieldFor && idle.polls >= minPolls || waited == 0 && idle.polls >= maxTimelessPolls,
		d.Oversubscribed && waited >= spinFor && idle.polls >= maxYields:
		if !d.work.Sweep() && !d.unsettled && d.shouldDrive(l) {
			d.sleep(ctx)
		}
		idle.end()
	case waited >= spinFor || d.Oversubscribed || idle.yielding:
		idle.yielding = true
		if d.OneProcess || d.polls%yieldsPerGosched == 0 {
			d.unlocked(runtime.Gosched)
		} else {
			d.goHome()
			d.unlocked(sys.Yield)
		}
	}
}

// goHome is called before a yield. Linux takes tens of milliseconds to spread threads that only yield, and meanwhile each
// call takes as long as on the fullest CPU. Pinning would instead hold up a rank that computes while other CPUs idle.
func (d *Driver) goHome() {
	d.yields++
	if d.Home != nil && d.yields%yieldsPerMove == 0 {
		sys.MoveTo(*d.Home)
	}
}

// sleep returns when a link is ready, ctx ends or another goroutine has changed something.
func (d *Driver) sleep(ctx context.Context) {
	d.work.Watch(d.waiter)
	d.sleeping.Lock()
	d.asleep = true
	d.unlocked(func() {
		defer d.sleeping.Unlock()
		d.waiter.Wait(ctx)
	})
	d.asleep = false
}

// GiveWay lets other goroutines, and on an oversubscribed host other processes, do what a polling caller is waiting for.
// It is called without the lock.
func (d *Driver) GiveWay() {
	runtime.Gosched()
	if d.Oversubscribed && !d.OneProcess {
		sys.Yield()
	}
}

// Spin waits a little for something to arrive, and keeps the lock. It reports whether something did.
func (d *Driver) Spin(from interface{ Arrived() bool }) (arrived bool) {
	if !d.Oversubscribed {
		for polls := 0; !arrived && polls < fastPolls; polls++ {
			sys.Pause()
			arrived = from.Arrived()
		}
		return arrived
	}
	// Peers that are goroutines may need the lock.
	for yields := 0; !d.OneProcess && !arrived && yields < fastYields && !d.Contended(); yields++ {
		d.goHome()
		sys.Yield()
		arrived = from.Arrived()
	}
	return arrived
}
