// Package engine runs the calls of one rank. It ties together the parts in its subpackages, each of which owns its state:
//
//	call      what a call is, the checks of its arguments, and the interface of operations
//	plan      which algorithm runs a collective, and in which fragments
//	p2p       matching, the eager and rendezvous protocols, and flow control
//	progress  the lock, which goroutine drives, and when it spins or sleeps
//	diag      the flight recorder, status queries, stalls and silent links
//	trace     observers, regions and counters
//
// This package adds communicators, requests, the executor that runs their steps, the fast path, and failure.
// One lock guards it all. Exported methods take that lock, and unexported ones need it unless they say otherwise.
package engine

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/engine/progress"
	"github.com/tutti/tutti/internal/engine/trace"
	"github.com/tutti/tutti/transport"
)

// Config describes a rank's place in its job.
type Config struct {
	Rank, Size int
	// Places has an entry for each rank. All ranks must agree on it.
	Places []Place
	// Oversubscribed is set if this host has more ranks than cores for them, so that spinning only delays a peer.
	Oversubscribed bool
	// AnyOversubscribed is set if that holds for any host. All ranks must agree on it.
	AnyOversubscribed bool
	// Far is set if some hosts are far apart. All ranks must agree on it, and may change it until their first collective.
	Far bool
	// OneProcess is set if all ranks are goroutines of this process.
	OneProcess bool
	// Home is as in [progress.Config].
	Home *int
	// Silence is how long a link that is waited on may bring nothing, and Stall how long a call may stand still before
	// that is logged. Zero is for ever.
	Silence, Stall time.Duration
	Network        Network
	// AfterClose, if set, runs once the rank has left and its links are closed. It may wait until its context ends.
	AfterClose func(context.Context) error
	// OnError, if set, runs as a call returns one, after which the program may exit at once. It may wait a little.
	OnError func()
	Log     *zap.Logger
}

// A Place is where a rank runs.
type Place struct {
	Host   int32 // the first rank there
	Memory bool  // it prefers to reach the ranks of its host through memory
	Cache  int32 // the same number for those of a host that share their last cache and NUMA node
}

// near reports whether this rank talks to another through memory.
func (c *Config) near(rank int) bool {
	own, other := c.Places[c.Rank], c.Places[rank]
	return rank == c.Rank || own.Memory && other.Memory && own.Host == other.Host
}

// An Engine runs the calls of one rank, on all its communicators. Its methods are safe for concurrent use.
type Engine struct {
	Config
	driver   *progress.Driver
	endpoint *p2p.Endpoint
	executor executor
	deferred deferred
	checker  checker
	tracer   trace.Tracer
	monitor  monitor
	liveness liveness
	failures failures
	warnings warnings
	comms    registry
	world    *Comm

	told       chan struct{}          // closed when all control events so far have been sent
	stopped    bool                   // the world has failed or closed, and nothing runs again
	links      map[int]transport.Link // from an orderly stop until they are closed
	background sync.WaitGroup
}

// New returns an engine. The caller must close its world.
func New(cfg Config) *Engine {
	e := &Engine{Config: cfg, told: nothingToTell, warnings: warnings{log: cfg.Log}, comms: newRegistry()}
	e.checker.results = make([]checked, 1)
	e.executor.engine, e.failures.engine, e.deferred.engine = e, e, e
	e.liveness = liveness{engine: e, peers: make([]peerState, cfg.Size)}
	e.driver = progress.New(progress.Config{Oversubscribed: cfg.Oversubscribed, OneProcess: cfg.OneProcess, Home: cfg.Home}, (*work)(e))
	e.endpoint = p2p.New(p2p.Config{
		Rank: cfg.Rank, Size: cfg.Size, Near: e.near, Oversubscribed: cfg.Oversubscribed, OneProcess: cfg.OneProcess,
	}, (*host)(e), &e.executor.buffers)
	members := make([]int32, cfg.Size)
	for rank := range members {
		members[rank] = int32(rank)
	}
	e.world = e.newComm(0, 0)
	e.world.setMembers(members, make([]uint32, cfg.Size))

	e.driver.Lock()
	defer e.driver.Unlock()
	e.monitor.start(e)
	return e
}

// World returns the communicator of all ranks.
func (e *Engine) World() *Comm { return e.world }

// later calls f under the lock after a time, unless the engine has stopped.
func (e *Engine) later(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() { e.change(f) })
}

// change runs f under the lock unless the engine has stopped, and sees to it that what f has set in motion goes on.
// It is for what happens outside a call.
func (e *Engine) change(f func()) {
	e.driver.Locked(func() {
		if !e.stopped {
			f()
			e.driver.Wake()
		}
	})
}

// poll is one pass of the progress loop. It reports whether anything moved.
func (e *Engine) poll() bool {
	moved := e.executor.runReady()
	moved = e.endpoint.Poll() || moved
	moved = e.liveness.failDeserted() || moved
	moved = e.executor.runReady() || moved
	return e.driver.Settle() || moved
}

// sweep reads the links on which nothing is expected, and looks for messages that will never be received.
func (e *Engine) sweep() bool {
	const scans = 256
	moved := e.endpoint.ReadAhead()
	e.monitor.checkStrays(scans)
	return moved
}

// catchUp is for a call whose outcome depends on what has arrived, or gone.
func (e *Engine) catchUp() {
	e.poll()
	e.endpoint.ReadAhead()
}

// hasTasks reports whether polling could move anything.
func (e *Engine) hasTasks() bool {
	return !e.stopped && (e.comms.requests.total() > 0 || !e.endpoint.Idle())
}

// work is the engine as its driver sees it.
type work Engine

func (w *work) Poll() bool                   { return (*Engine)(w).poll() }
func (w *work) Sweep() bool                  { return (*Engine)(w).sweep() }
func (w *work) Pollable() bool               { return w.endpoint.Pollable() }
func (w *work) Remote() bool                 { return w.endpoint.Remote() }
func (w *work) Watch(wake *transport.Waiter) { w.endpoint.Watch(wake) }
func (w *work) CatchUp()                     { w.deferred.submit() }
func (w *work) Settle()                      { w.failures.apply() }

func (w *work) Busy() bool {
	return (*Engine)(w).hasTasks() || w.deferred.any()
}

// Unwound fails the whole job, since a frame may be half read.
func (w *work) Unwound() {
	w.world.failAll(call.GaveUp.Blame(w.Rank,
		"a reduction, observer or transport did not return on rank %d, at %s; it must not end its goroutine, as t.Fatal does", w.Rank, origin()))
}

// host is the engine as its endpoint sees it.
type host Engine

func (h *host) Connect(rank int)           { h.liveness.connect(rank) }
func (h *host) Broken(rank int, err error) { h.liveness.onBroken(rank, err) }
func (h *host) Resume()                    { h.executor.runReady() }

func (h *host) Closed(rank int, context uint32, seq uint64) {
	if c := h.comms.byContext[context]; c != nil {
		c.hear(ControlEvent{Kind: Closed, Rank: rank, Seq: seq})
	}
}

func (h *host) Context(comm uint64) (context uint32, open bool) {
	if c := h.comms.byID[comm]; c != nil {
		return c.context, true
	}
	return 0, false
}

func (h *host) NoArena(rank int, err error) {
	h.background.Go(func() { h.Log.Info("doing without a rank's arena", zap.Int("owner", rank), zap.Error(err)) }) // a logger may take the lock
}

func (h *host) Spin(from p2p.Source, rank int) bool {
	if !h.Oversubscribed || h.tracer.Peers() == nil {
		return h.driver.Spin(from) // too short to time
	}
	h.tracer.BeginIdle(rank)
	defer h.tracer.EndIdle(nil)
	return h.driver.Spin(from)
}
