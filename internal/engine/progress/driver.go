// Package progress decides which goroutine does an engine's work, and how it waits when there is none.
//
// A goroutine that waits for a call drives all outstanding work itself, so the usual call involves no other goroutine,
// no channel and no allocation. Other waiters follow it, and one takes over when it leaves.
// The progress goroutine drives when there is work and nobody waits.
package progress

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/base/pool"
	"github.com/tutti/tutti/transport"
)

// pollsPerSweep makes an engine that never sleeps sweep too.
const pollsPerSweep = 1 << 14

// Work is what a driver drives. Its methods are called under the lock.
type Work interface {
	// Poll moves what can be moved without waiting, and reports whether anything did.
	Poll() bool
	// Sweep is Poll for what nobody is waiting for. It is called now and then, and before a sleep.
	Sweep() bool
	// Busy reports whether there is anything to drive.
	Busy() bool
	// Pollable reports whether polling again may find something. If not, the driver sleeps at once.
	Pollable() bool
	// Remote reports whether it is waiting for another host. The driver then yields at once: that costs little beside
	// a network's delay, and whatever moves the packets may need this core.
	Remote() bool
	// Watch arranges for w to wake when Poll has something to do.
	Watch(w *transport.Waiter)
	// CatchUp is called as the lock is taken, if [Driver.Defer] has been called.
	CatchUp()
	// Settle is called before the lock is released, if [Driver.Unsettle] has been called.
	Settle()
	// Unwound is called if a goroutine ends, or panics, while it holds the lock.
	Unwound()
}

// Config says how to wait.
type Config struct {
	// Oversubscribed is set if this host has more ranks than cores for them, so that spinning only delays a peer.
	Oversubscribed bool
	// OneProcess is set if all ranks are goroutines of this process.
	OneProcess bool
	// Home, if not nil, is the CPU on which to wait, so that ranks which outnumber their CPUs are spread evenly.
	Home *int
}

// A Driver owns an engine's lock, and sees to it that one goroutine at a time drives its work for as long as that is busy.
// Whoever changes the work without driving it calls Wake. All methods but those that take the lock need it.
type Driver struct {
	Config
	work Work

	mu         sync.Mutex
	inUserCode atomic.Bool  // the holder of mu is
	contenders atomic.Int32 // goroutines waiting for mu, which a driver would otherwise keep
	unsettled  bool
	deferred   bool

	driving   bool
	followers list.List[*follower]
	spare     pool.Of[follower]
	wokeOther bool // a goroutine has been made runnable, and may need this one's processor
	polls     uint
	yields    uint

	waiter   *transport.Waiter
	asleep   bool
	sleeping sync.Mutex // held while the waiter is in use

	background background
}

// A Latch is something to wait for. The zero value is closed.
type Latch struct {
	open      bool
	followers list.List[*follower]
}

// IsOpen reports whether the wait is over.
func (l *Latch) IsOpen() bool { return l.open }

// Reset closes the latch for another wait.
func (l *Latch) Reset() { l.open = false }

// A follower is a goroutine that waits while another drives.
type follower struct {
	wake              chan struct{}
	inDriver, inLatch list.Node[*follower]
}

// An IdleTimer hears when a waiter's driving stops finding anything to do, and when it finds something again.
type IdleTimer interface {
	BeginIdle()
	EndIdle()
}

// New returns a driver, which the caller must stop and then close.
func New(cfg Config, work Work) *Driver {
	return &Driver{Config: cfg, work: work, waiter: transport.NewWaiter()}
}

// Open ends the waits for a latch.
func (d *Driver) Open(l *Latch) {
	l.open = true
	for f := range l.followers.All {
		signal(f.wake)
		d.wokeOther = true
	}
	d.Interrupt()
}

// Await returns when the latch is open or ctx has ended. It releases the lock meanwhile. timer may be nil.
func (d *Driver) Await(ctx context.Context, l *Latch, timer IdleTimer) {
	for !l.open {
		if d.driving {
			d.follow(ctx, l)
		} else {
			d.Active()
			d.background.dismiss()
			d.drive(ctx, l, timer)
		}
		if !l.open && ctx.Err() != nil {
			break
		}
	}
	if !d.driving {
		d.Wake()
	}
}

func (d *Driver) follow(ctx context.Context, l *Latch) {
	const maxSpare = 64
	f := d.spare.Get()
	if f.wake == nil {
		f.wake = make(chan struct{}, 1)
	}
	d.followers.Push(&f.inDriver, f)
	l.followers.Push(&f.inLatch, f)
	d.Interrupt() // the progress goroutine makes way for a caller
	d.unlocked(func() {
		select {
		case <-f.wake:
		case <-ctx.Done():
		}
	})
	f.inDriver.Remove()
	f.inLatch.Remove()
	d.spare.Put(f, maxSpare)
}

// drive makes progress until the latch is open or ctx ends. The progress goroutine has no latch, and stops when a caller can take over.
func (d *Driver) drive(ctx context.Context, l *Latch, timer IdleTimer) {
	d.driving, d.wokeOther = true, false
	idle := idleness{timer: timer}
	for d.shouldDrive(l) {
		d.Tick()
		if d.work.Poll() {
			idle.end()
		} else {
			d.pause(ctx, l, &idle)
		}
		if !d.shouldDrive(l) || ctx.Err() != nil {
			break
		}
		if d.wokeOther || d.Contended() {
			d.wokeOther = false
			d.unlocked(runtime.Gosched)
		}
	}
	idle.end()
	d.driving = false
}

func (d *Driver) shouldDrive(l *Latch) bool {
	if l == nil {
		return d.followers.Len() == 0 && d.work.Busy()
	}
	return !l.open
}

// Assist is one turn of driving, for a caller that has had no need to wait.
func (d *Driver) Assist() {
	if !d.driving {
		d.Active()
		d.catchUp() // the progress goroutine will not, while it stands by
		d.work.Poll()
	}
	d.Wake()
}

// Driving reports whether some goroutine is driving.
func (d *Driver) Driving() bool { return d.driving }

// Tick counts a poll, or a call that needed none.
func (d *Driver) Tick() {
	d.polls++
	if d.polls%pollsPerSweep == 0 {
		d.work.Sweep()
	}
}

// Woke says that another goroutine has been made runnable.
func (d *Driver) Woke() { d.wokeOther = true }

// Interrupt makes a sleeping driver look again.
func (d *Driver) Interrupt() {
	if d.asleep {
		d.waiter.Wake()
	}
}

// Wake sees to it that somebody looks at the outstanding work.
func (d *Driver) Wake() {
	switch {
	case d.driving:
		d.Interrupt()
	case d.followers.Len() > 0:
		signal(d.followers.First().wake)
	case d.work.Busy():
		d.summon()
	}
}

// Stop tells the progress goroutine to end, once the work will never be busy again.
func (d *Driver) Stop() {
	d.background.stopped, d.background.alarmSet = true, false
	signal(d.background.poke)
	d.Interrupt()
}

// Close waits for that, and frees the driver's resources. It is called without the lock.
func (d *Driver) Close() {
	d.background.running.Wait()
	if alarm := d.background.alarm; alarm != nil {
		alarm.Close()
	}
	d.sleeping.Lock()
	defer d.sleeping.Unlock()
	d.waiter.Close()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
