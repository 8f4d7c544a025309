package engine

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// maxWarnings bounds those that wait for a logger, and the faults of requests that a team keeps for its close.
	maxWarnings = 16
	// warnedWithin bounds the wait for a logger that is slow, or is itself in a call.
	warnedWithin = 250 * time.Millisecond
	// reportedWithin is how long a failure may wait for a call that returns it, before it is logged.
	reportedWithin = time.Second
)

type warnings struct {
	logging atomic.Int32
	failed  map[*Team]bool // that are out of the engine, and not yet closed
}

// warnAside logs without the lock, since the caller's logger may block, or use the communicator.
func (e *Engine) warnAside(message string, fields ...zap.Field) {
	if e.logging.Load() < maxWarnings {
		e.logging.Add(1)
		go func() {
			defer e.logging.Add(-1)
			e.Log.Warn(message, fields...)
		}()
	}
}

// awaitWarnings lets them out before the program may exit.
func (e *Engine) awaitWarnings() {
	for waited := time.Duration(0); e.logging.Load() > 0 && waited < warnedWithin; waited += time.Millisecond {
		time.Sleep(time.Millisecond)
	}
}

// warnOfFailure logs the team's failure if no call returns it soon. The rank that finds a mismatch logs it in any case,
// since other ranks may have wrong results and no error.
func (t *Team) warnOfFailure(foundMismatch bool) {
	if foundMismatch {
		t.logFailure()
		return
	}
	time.AfterFunc(reportedWithin, func() {
		t.engine.locked(func() {
			if !t.reported && !t.closed && !t.engine.world.closed {
				t.logFailure()
			}
		})
	})
}

func (t *Team) logFailure() {
	if !t.logged && errors.Is(t.fault.Err, ErrFailed) {
		t.logged = true
		t.engine.warnAside("a communicator has failed", zap.Error(t.fault.Err))
	}
}

// failedByItself reports whether the team has stopped, other than with the world.
func (t *Team) failedByItself() bool {
	return t.fault != nil && (t == t.engine.world || t.announced != t.engine.world.announced)
}

// keepUnclaimed notes a started request that has failed, in case the program never asks how it ended.
func (t *Team) keepUnclaimed(r *Request) {
	t.unclaimed = slices.DeleteFunc(t.unclaimed, func(r *Request) bool { return r.claimed })
	if t.fault == nil && len(t.unclaimed) < maxWarnings {
		t.unclaimed = append(t.unclaimed, r)
	}
}

// warnOfUnclaimed logs the failures of a team that no call has returned by its close.
func (t *Team) warnOfUnclaimed() {
	switch world := t.engine.world; {
	case t.fault == nil || t.reported:
	case t.failedByItself():
		t.logFailure()
	case !world.reported:
		world.logFailure()
	}
	for _, r := range t.unclaimed {
		if !r.claimed {
			t.engine.warnAside("a started call failed, and nothing waited for it", zap.String("call", r.fault.Op), zap.Error(r.fault.Err))
		}
	}
	t.unclaimed = nil
}
