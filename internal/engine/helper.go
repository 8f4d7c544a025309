package engine

import (
	"context"
	"time"
)

// helperNap is how long the helper keeps out of the way after a caller has driven. Without it, a loop of short
// calls beside one long request would hand the engine back and forth on every call.
const helperNap = 200 * time.Microsecond

// helper is the goroutine that drives when there is work and no caller does. It starts when first needed.
type helper struct {
	poke    chan struct{} // nil until then
	onDuty  bool          // it will look at the engine again without being poked
	hurried bool
	turns   uint // how often a caller has driven
	seen    uint // turns, when the helper last looked
}

func (e *Engine) summonHelper() {
	if e.onDuty {
		return
	}
	e.onDuty, e.seen = true, e.turns
	if e.poke == nil {
		e.poke = make(chan struct{}, 1)
		e.background.Go(func() { e.locked(e.help) })
	} else {
		signal(e.poke)
	}
}

// hurryHelper tells the helper that a caller is waiting without driving.
func (e *Engine) hurryHelper() {
	if e.onDuty && !e.driving {
		e.hurried = true
		signal(e.poke)
	}
}

func (e *Engine) help() {
	nap := time.NewTimer(helperNap)
	defer nap.Stop()
	for e.fault == nil {
		callerActive := e.seen != e.turns && !e.hurried
		e.seen, e.hurried = e.turns, false
		switch {
		case callerActive:
			nap.Reset(helperNap)
			e.rest(nap.C)
		case e.driving || !e.shouldDrive(nil):
			e.onDuty = false
			e.rest(nil)
		default:
			e.drive(context.Background(), nil)
			if len(e.followers) > 0 {
				e.turns++
				e.rouse()
			}
		}
	}
}

// rest waits for a poke, or for the end of a nap.
func (e *Engine) rest(napEnd <-chan time.Time) {
	e.unlock()
	defer e.lock()
	select {
	case <-napEnd:
	case <-e.poke:
	}
}
