package engine

import (
	"context"
	"time"
)

// helperNap is how long the helper keeps out of the way after a caller has driven. Without it, a loop of short
// calls beside one long request would hand the engine back and forth on every call.
const helperNap = 200 * time.Microsecond

func (e *Engine) summonHelper() {
	if !e.helping {
		e.helping = true
		turns := e.turns
		e.background.Go(func() { e.help(turns) })
	}
}

// hurryHelper tells the helper that a caller is waiting without driving.
func (e *Engine) hurryHelper() {
	if e.helping && !e.driving {
		e.hurried = true
		signal(e.poke)
	}
}

// help drives while there is work and no caller does. It ends when it is not needed.
func (e *Engine) help(turns uint) {
	e.lock()
	defer e.unlock()
	for e.fault == nil {
		if turns != e.turns && !e.hurried {
			turns = e.turns
			e.nap()
			continue
		}
		e.hurried = false
		if e.driving || !e.shouldDrive(nil) {
			break
		}
		e.drive(context.Background(), nil)
		if len(e.followers) > 0 {
			e.turns++
			e.rouse()
		}
	}
	e.helping = false
}

func (e *Engine) nap() {
	e.unlock()
	defer e.lock()
	select {
	case <-time.After(helperNap):
	case <-e.poke:
	}
}
