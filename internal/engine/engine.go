// Package engine matches one rank's messages and runs its schedules.
//
// One lock guards an engine. A goroutine that waits for a call drives all outstanding work itself, so the usual call
// involves no other goroutine, no channel and no allocation. Other waiters follow it, and one takes over when it
// leaves. A helper goroutine drives when there is work and no waiter.
package engine

import (
	"sync"
	"sync/atomic"

	"github.com/tutti/tutti/transport"
)

const (
	pollsPerSweep = 1 << 14
	turnsPerSweep = 256
)

// Config describes a rank's place in its job.
type Config struct {
	Rank, Size int
	// Shared is set if every pair of ranks shares memory. All ranks must agree on it.
	Shared bool
	// Crowded is set if this host has more ranks than cores for them, so that spinning only delays a peer.
	Crowded bool
	// OneProcess is set if all ranks are goroutines of this process.
	OneProcess bool
	Network    Network
}

// A Network is the rest of the job, as an engine sees it. It answers through the engine's event methods.
type Network interface {
	// Connect asks for a link to a peer, and does not wait for it. Attach or Unreachable follows.
	Connect(peer int)
	// Abort tells every other rank that the communicator has failed.
	Abort(Notice)
	// Refuse tells every other rank that this one will not take part in a collective.
	Refuse(Refusal) error
	// Leave makes no more links, and tells every other rank that this one has gone.
	Leave()
}

// An Engine runs the calls of one rank. Its methods are safe for concurrent use.
type Engine struct {
	Config
	limits limits

	mu       sync.Mutex
	knocking atomic.Int32 // goroutines waiting for mu, which a driver would otherwise keep

	peers    []*peer // by rank; nil until first used
	left     []bool  // by rank: it has closed its communicator
	linked   []*peer // those that have had a link
	active   []*peer // those with something to write, or expected to send something
	ready    queue   // actions free to start
	requests []*Request
	nextSeq  uint32           // the number of the next collective
	running  map[uint32]*task // checkStrays' working memory
	refusals refusals
	plans    planCache
	checked  checked
	spare    spares
	scratch  memory // of sprints

	waiting
	helper
	ending
}

// New returns an engine, which the caller must close.
func New(cfg Config) *Engine {
	e := &Engine{Config: cfg, limits: limitsFor(cfg.Size), peers: make([]*peer, cfg.Size), left: make([]bool, cfg.Size)}
	e.waiter = transport.NewWaiter()
	e.running = map[uint32]*task{}
	e.announced = make(chan struct{})
	return e
}

func (e *Engine) lock() {
	if !e.mu.TryLock() {
		e.knocking.Add(1)
		e.mu.Lock()
		e.knocking.Add(-1)
	}
}

func (e *Engine) unlock() { e.mu.Unlock() }

// progress moves what can be moved without waiting, and reports whether anything did.
func (e *Engine) progress() (moved bool) {
	// The list may grow meanwhile; the newcomers wait for the next pass.
	for _, p := range e.active {
		// Reading comes first, since it may leave something to write.
		if e.receive(p, false) {
			moved = true
		}
		if e.flush(p) {
			moved = true
			e.startReady()
		}
	}
	e.prune()
	return moved
}

// prune drops from the active list the peers that no longer need polling.
func (e *Engine) prune() {
	kept := 0
	for i, p := range e.active {
		if p.active = p.needsPolling(); p.active {
			if kept != i {
				e.active[kept] = p
			}
			kept++
		}
	}
	e.active = e.active[:kept]
}

// sweep reads the links on which nothing is expected, so that peers that send ahead are not held up.
func (e *Engine) sweep() (moved bool) {
	for _, p := range e.linked {
		for turn := 0; turn < turnsPerSweep && !p.expectsInput() && e.receive(p, true); turn++ {
			moved = true
			e.attend(p)
		}
	}
	e.checkStrays()
	return moved
}

// tick counts a poll or a sprint, and sweeps now and then, so that an engine that is never idle does so too.
func (e *Engine) tick() {
	if e.polls++; e.polls%pollsPerSweep == 0 {
		e.sweep()
	}
}

// busy reports whether there is work that needs a driver.
func (e *Engine) busy() bool {
	return e.fault == nil && len(e.requests)+len(e.active) > 0
}
