package progress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
)

const (
	// backoff is how long the progress goroutine keeps out of the way after a caller has started or driven work. Most callers
	// wait for it by then. And a loop of short calls beside one long request would hand the engine back and forth on every call.
	backoff = 200 * time.Microsecond
	// Setting and cancelling the alarm takes two system calls. So in a burst of calls, which have less than burstGap between them,
	// that is done only maxDismissals times. The goroutine then stands by until the burst is over.
	maxDismissals, burstGap = 4, 2 * time.Millisecond
)

// background is the state of the progress goroutine, which starts when it is first needed.
type background struct {
	poke    chan struct{} // nil until then
	running sync.WaitGroup
	onDuty  bool // it will look at the work again without being summoned
	stopped bool
	active  atomic.Bool // a caller has driven since it last looked

	alarm      *sys.Alarm // pokes it; if this is nil, callers do so at once
	alarmSet   bool
	lastSet    time.Time
	dismissals int // in this burst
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
		if !d.OneProcess { // there one goroutine may play several ranks, and wait for only one of them
			b.alarm = sys.NewAlarm(func() { signal(b.poke) })
		}
		b.running.Go(func() {
			<-b.poke
			d.Locked(d.run)
		})
	}
	if b.alarm == nil {
		signal(b.poke)
		return
	}
	now := time.Now()
	if now.Sub(b.lastSet) > burstGap {
		b.dismissals = 0
	}
	b.alarmSet, b.lastSet = true, now
	b.alarm.Set(backoff)
}

// dismiss takes a summons back, since a caller has done the work or is about to.
func (b *background) dismiss() {
	if b.alarmSet && b.dismissals < maxDismissals {
		b.alarm.Set(0)
		b.alarmSet, b.onDuty = false, false
		b.dismissals++
	}
}

// Finished says that a caller has finished some work without driving.
func (d *Driver) Finished() {
	if d.background.alarmSet && !d.work.Busy() {
		d.background.dismiss()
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
		b.onDuty, b.alarmSet = true, false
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
