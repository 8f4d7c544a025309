package engine

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// maxWarnings bounds those that wait for a logger, and the failures that are kept for a close to tell.
	maxWarnings = 16
	// flushWithin bounds the wait for a logger that is slow, or is itself in a call.
	flushWithin = 250 * time.Millisecond
	// reportWithin is how long a failure may wait for a call that returns it, before it is logged.
	reportWithin = time.Second
)

// warnings logs what no call returns. It does so without the lock, since the user's logger may block, or use a communicator.
type warnings struct {
	log     *zap.Logger
	pending atomic.Int32
}

func (w *warnings) warn(message string, fields ...zap.Field) {
	if w.pending.Load() < maxWarnings {
		w.pending.Add(1)
		go func() {
			defer w.pending.Add(-1)
			w.log.Warn(message, fields...)
		}()
	}
}

// flush lets the warnings out before the program may exit. It is called without the lock.
func (w *warnings) flush() {
	for waited := time.Duration(0); w.pending.Load() > 0 && waited < flushWithin; waited += time.Millisecond {
		time.Sleep(time.Millisecond)
	}
}

// onFailure logs a communicator's failure if no call returns it soon. The rank that finds a mismatch logs it in any case,
// since other ranks may have wrong results and no error.
func (w *warnings) onFailure(c *Comm, notice *call.Notice) {
	switch e := c.engine; {
	case !c.status.failed():
	case notice != nil && notice.Class == call.Mismatch:
		w.logFailure(c)
	default:
		time.AfterFunc(reportWithin, func() {
			e.driver.Locked(func() {
				if !c.status.reported && !c.status.closed && !e.world.status.closed {
					w.logFailure(c)
				}
			})
		})
	}
}

func (w *warnings) logFailure(c *Comm) {
	if !c.status.logged && c.status.failed() {
		c.status.logged = true
		w.warn("a communicator has failed", zap.Error(c.status.fault.Err))
	}
}

// onClose logs the failures of a communicator that no call has returned.
func (w *warnings) onClose(c *Comm) {
	switch world := c.engine.world; {
	case c.status.reported:
	case !c.status.withWorld:
		w.logFailure(c)
	case !world.status.reported:
		w.logFailure(world)
	}
	for _, r := range c.unclaimed {
		if !r.claimed {
			w.warn("a started call failed, and nothing waited for it", zap.String("call", r.fault.Op), zap.Error(r.fault.Err))
		}
	}
	c.unclaimed = nil
}
