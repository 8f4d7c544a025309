package progress

import (
	"runtime"
	"strings"
)

// TryLock takes the lock if it is free, and leaves deferred work as it is.
func (d *Driver) TryLock() bool { return d.mu.TryLock() }

// Defer asks for a call of [Work.CatchUp] before anything else uses the work, but for the callers of TryLock.
func (d *Driver) Defer() { d.deferred = true }

// Lock takes the lock. It panics if it is called from the user's code that runs under the lock.
func (d *Driver) Lock() {
	d.lock()
	returned := false
	defer func() {
		if !returned { // the caller has had no chance to defer this
			d.UnlockAfter(&returned)
		}
	}()
	d.catchUp()
	returned = true
}

func (d *Driver) lock() {
	if !d.mu.TryLock() {
		d.contend()
	}
}

func (d *Driver) catchUp() {
	if d.deferred {
		d.deferred = false
		d.work.CatchUp()
	}
}

func (d *Driver) contend() {
	if d.inUserCode.Load() {
		refuseReentry()
	}
	d.contenders.Add(1)
	d.mu.Lock()
	d.contenders.Add(-1)
}

// Contended reports whether another goroutine is waiting for the lock.
func (d *Driver) Contended() bool { return d.contenders.Load() > 0 }

// Unsettle asks for a call of [Work.Settle].
func (d *Driver) Unsettle() { d.unsettled = true }

// Settle makes that call now, if it has been asked for, and reports whether it had. It is for when no work is half done.
func (d *Driver) Settle() bool {
	if !d.unsettled {
		return false
	}
	d.work.Settle()
	d.unsettled = false
	return true
}

// Unlock settles the work and releases the lock.
func (d *Driver) Unlock() {
	d.Settle()
	d.mu.Unlock()
}

// Locked runs f under the lock. It is for all that may come to run the user's code: reductions, observers and transports.
func (d *Driver) Locked(f func()) {
	d.Lock()
	returned := false
	defer d.UnlockAfter(&returned)
	f()
	returned = true
}

// UnlockAfter is Unlock for a defer. Unless *returned is set, the user's code has ended the goroutine, as t.Fatal does.
func (d *Driver) UnlockAfter(returned *bool) {
	if !*returned {
		d.driving = false // the driver may have been this goroutine
		d.work.Unwound()
	}
	d.Unlock()
}

func (d *Driver) unlocked(f func()) {
	d.Unlock()
	defer d.catchUp()
	defer d.lock()
	f()
}

// RunUserCode runs f, which must not take the lock. The caller must recover from panics.
//
//go:noinline
func (d *Driver) RunUserCode(f func()) {
	defer d.inUserCode.Store(d.inUserCode.Swap(true))
	f()
}

// InUserCode reports whether the holder of the lock is in the user's code. It is called without the lock.
func (d *Driver) InUserCode() bool { return d.inUserCode.Load() }

// refuseReentry panics if this goroutine is the one in the user's code, since it would wait for its own lock.
func refuseReentry() {
	var callers [128]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(frame.Function, "progress.(*Driver).RunUserCode") {
			panic("it must not use a communicator; hand the work to another goroutine, and do not wait for that")
		}
	}
}
