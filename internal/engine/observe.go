package engine

import (
	"errors"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/trace"
)

// Observe adds an observer, before the program has the engine. It runs under the lock, and must not keep the event.
func (e *Engine) Observe(observer func(*trace.Event)) {
	e.driver.Lock()
	defer e.driver.Unlock()
	e.tracer.Observe(e.guard(observer))
}

// Epoch returns when the first observer was added.
func (e *Engine) Epoch() time.Time { return e.tracer.Epoch() }

// Clock returns the time since then, or 0 if there are no observers.
func (e *Engine) Clock() time.Duration { return e.tracer.Clock() }

// CountPeers starts the per-peer counters, on an engine that has observers and that the program does not have yet.
func (e *Engine) CountPeers() {
	e.driver.Lock()
	defer e.driver.Unlock()
	e.tracer.CountPeers(e.Size)
}

// Inspect calls f under the lock, so that no observer is running. Unless the world is open, over is set, and failure is
// why it has failed, or nil if it was closed.
func (e *Engine) Inspect(f func(byRank []trace.PeerCounters, over bool, failure error)) {
	e.driver.Lock()
	defer e.driver.Unlock()
	var failure error
	if fault := e.world.status.fault; fault != nil && !errors.Is(fault.Err, call.ErrClosed) {
		failure = fault.Err
	}
	f(e.tracer.Peers(), e.stopped, failure)
}

// Note tells the observers of a call that has just ended, and that the engine has not run as one. The peer is a rank of c.
func (c *Comm) Note(name string, began time.Duration, peer, bytes int, fault *call.Fault) {
	if e := c.engine; e.tracer.On() {
		e.driver.Locked(func() { e.tracer.Note(&c.Group, name, began, peer, bytes, fault) })
	}
}

// EnterRegion begins a region within the current one, and returns what ends it. Regions may end in any order.
func (c *Comm) EnterRegion(name string) (end func()) {
	e := c.engine
	if !e.tracer.On() {
		return func() {}
	}
	e.driver.Lock()
	defer e.driver.Unlock()
	region := e.tracer.EnterRegion(name)
	return func() { e.driver.Locked(func() { e.tracer.EndRegion(&c.Group, region) }) }
}
