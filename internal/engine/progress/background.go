package progress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// backoff is how long the progress goroutine keeps out of the way after a caller has driven. Without it, a loop of short
// calls beside one long request would hand the engine back and forth on every call.
const backoff = 200 * time.Microsecond

// background is the state of the progress goroutine, which starts when it is first needed.
type background struct {
	poke    chan struct{} // nil until then
	running sync.WaitGroup
	onDuty  bool // it will look at the work again without being poked
	stopped bool
	active  atomic.Bool // a caller has driven since it last looked
}

func (d *Driver) summon() {
	b := &d.background
	if b.onDuty || b.stopped {
		return
	}
	b.onDuty = true
	b.active.Store(false)
	if b.poke == nil {
		b.poke = make(chan struct{}, 1)
		b.running.Go(func() { d.Locked(d.run) })
	} else {
		signal(b.poke)
	}
}

// Active says that a caller has moved the work on, so that the progress goroutine keeps out of its way.
func (d *Driver) Active() {
	if active := &d.background.active; !active.Load() { // a store costs more
		active.Store(true)
	}
}

// Hurry tells the progress goroutine that a caller is waiting without driving.
func (d *Driver) Hurry() {
	if b := &d.background; b.onDuty && !d.driving {
		b.active.Store(false)
		signal(b.poke)
	}
}

func (d *Driver) run() {
	b, timer := &d.background, time.NewTimer(backoff)
	defer timer.Stop()
	// It stands by without the lock, since asking for that would hold up the callers.
	standBy := func() {
		for again := true; again; again = b.active.Swap(false) {
			timer.Reset(backoff)
			select {
			case <-timer.C:
			case <-b.poke:
				return
			}
		}
	}
	for !b.stopped {
		switch {
		case b.active.Swap(false):
			d.unlocked(standBy)
		case d.driving || !d.shouldDrive(nil):
			b.onDuty = false
			d.unlocked(func() { <-b.poke })
		default:
			d.drive(context.Background(), nil, nil)
			if d.followers.Len() > 0 {
				d.Active()
				d.Wake()
			}
		}
	}
}
