package transport

import "context"

// A Waiter puts a rank to sleep until one of its links has something for it.
// Wake may be called from any goroutine; the other methods from one at a time.
type Waiter struct {
	woken chan struct{}
	fds   fdWatcher
}

// NewWaiter returns a Waiter, which the caller must close.
func NewWaiter() *Waiter {
	return &Waiter{woken: make(chan struct{}, 1)}
}

// Wake makes the current Wait return, or the next one if none is in progress. It never blocks.
func (w *Waiter) Wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Wait sleeps until Wake is called, a watched link is ready or ctx ends. Links must be watched anew afterwards.
func (w *Waiter) Wait(ctx context.Context) {
	select {
	case <-w.woken:
	case <-ctx.Done():
	}
	w.fds.forget()
}

// Close releases the Waiter's resources. Wake stays safe to call.
func (w *Waiter) Close() {
	w.fds.close()
}
