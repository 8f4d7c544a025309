package progress

import (
	"context"
	"sync"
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
	hurried bool
	stopped bool
	turns   uint // how often a caller has driven
	seen    uint // turns, when it last looked
}

func (d *Driver) summon() {
	b := &d.background
	if b.onDuty || b.stopped {
		return
	}
	b.onDuty, b.seen = true, b.turns
	if b.poke == nil {
		b.poke = make(chan struct{}, 1)
		b.running.Go(func() { d.Locked(d.run) })
	} else {
		signal(b.poke)
	}
}

// Active says that a caller has moved the work on, so that the progress goroutine keeps out of its way.
func (d *Driver) Active() { d.background.turns++ }

// Hurry tells the progress goroutine that a caller is waiting without driving.
func (d *Driver) Hurry() {
	if b := &d.background; b.onDuty && !d.driving {
		b.hurried = true
		signal(b.poke)
	}
}

func (d *Driver) run() {
	b, timer := &d.background, time.NewTimer(backoff)
	defer timer.Stop()
	rest := func(until <-chan time.Time) {
		d.unlocked(func() {
			select {
			case <-until:
			case <-b.poke:
			}
		})
	}
	for !b.stopped {
		callerActive := b.seen != b.turns && !b.hurried
		b.seen, b.hurried = b.turns, false
		switch {
		case callerActive:
			timer.Reset(backoff)
			rest(timer.C)
		case d.driving || !d.shouldDrive(nil):
			b.onDuty = false
			rest(nil)
		default:
			d.drive(context.Background(), nil, nil)
			if d.followers.Len() > 0 {
				b.turns++
				d.Wake()
			}
		}
	}
}
