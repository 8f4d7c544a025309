package device

import "runtime"

// A thread runs functions in order on one thread of the system, which does nothing else and ends with them.
// NCCL keeps a communicator's pending work in variables of the calling thread, so each communicator needs one.
type thread struct {
	work  chan func()
	ended chan struct{}
}

func (d *Device) newThread() *thread {
	t := &thread{work: make(chan func(), 1), ended: make(chan struct{})}
	d.cleanups.Go(func() {
		runtime.LockOSThread() // and never unlocked, which would hand the thread to other goroutines
		defer close(t.ended)
		for f := range t.work {
			f()
		}
	})
	return t
}

// start returns where f's result will be. It does not wait, even if the function before f is stuck.
func (t *thread) start(f func() error) <-chan error {
	result := make(chan error, 1)
	t.work <- func() { result <- f() }
	return result
}

// stop ends the thread after the functions that have been started.
func (t *thread) stop() { close(t.work) }
