// Package engine matches one rank's messages and runs its schedules.
//
// One lock guards an engine. A goroutine that waits for a call drives all outstanding work itself, so the usual call
// involves no other goroutine, no channel and no allocation. Other waiters follow it, and one takes over when it
// leaves. A helper goroutine drives when there is work and no waiter.
package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/share"
	"github.com/tutti/tutti/transport"
)

const (
	pollsPerSweep = 1 << 14
	turnsPerSweep = 256
)

// Config describes a rank's place in its job.
type Config struct {
	Rank, Size int
	// Places has an entry for each rank. All ranks must agree on it.
	Places []Place
	// Crowded is set if this host has more ranks than cores for them, so that spinning only delays a peer.
	Crowded bool
	// AnyCrowded is set if that holds for any host. All ranks must agree on it.
	AnyCrowded bool
	// OneProcess is set if all ranks are goroutines of this process.
	OneProcess bool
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
}

// near reports whether two ranks talk through memory.
func (c *Config) near(a, b int) bool {
	return a == b || c.Places[a].Memory && c.Places[a] == c.Places[b]
}

// A Network is the rest of the job, as an engine sees it. It answers through the engine's event methods.
type Network interface {
	// Connect asks for a link to a peer, and does not wait for it. Attach or Unreachable follows.
	Connect(peer int)
	// Abort tells every other rank that the world has failed.
	Abort(Notice)
	// Publish gives every other rank news of a team. If that cannot be done, the world fails.
	Publish(News)
	// Tell gives one rank news. If that has left, this one hears its last words.
	Tell(rank int, news News)
	// Leave makes no more links, and tells every other rank that this one has gone. It may wait until ctx ends.
	Leave(ctx context.Context, lastWords News)
}

// An Engine runs the calls of one rank. Its methods are safe for concurrent use.
type Engine struct {
	Config
	// Lender holds the memory that peers may read in place.
	Lender share.Lender
	limits limits

	mu         sync.Mutex
	inUserCode atomic.Bool  // the holder of mu is
	knocking   atomic.Int32 // goroutines waiting for mu, which a driver would otherwise keep

	world    *Team
	teams    map[uint32]*Team // by slot
	lastSlot uint32
	dead     []*Team // stopped, and still to be buried

	peers    []*peer // by rank; nil until first used
	left     []bool  // by rank: it has closed the world
	linked   []*peer // those that have had a link
	active   []*peer // those with something to write, or expected to send something
	ready    queue   // actions free to start
	awaiting queue   // waits for other requests to end
	arrivals uint64  // counts posted receives and early messages
	requests []*Request
	unsent   map[*Team]*Fault // of buffered sends; not yet reported

	borrower share.Borrower
	declined bool // a peer has failed to read in place

	// Working memory.
	checked []*plan
	extents extents
	running map[numbered]*task
	spare   spares
	scratch memory // of sprints

	history history
	observing
	warnings
	surveys
	monitor
	listeners
	waiting
	helper
	fault      *Fault  // the world's; nothing runs once it is set
	loss       *Notice // of a lost rank, for which the world will soon fail
	background sync.WaitGroup
}

// New returns an engine. The caller must close its world.
func New(cfg Config) *Engine {
	e := &Engine{
		Config: cfg, limits: limitsFor(cfg.Size), peers: make([]*peer, cfg.Size), left: make([]bool, cfg.Size),
		teams: map[uint32]*Team{}, unsent: map[*Team]*Fault{}, running: map[numbered]*task{},
	}
	e.failed = map[*Team]bool{}
	e.waiter = transport.NewWaiter()
	members := make([]member, cfg.Size)
	for rank := range members {
		members[rank].job = int32(rank)
	}
	e.world = e.newTeam(0, 0)
	e.world.setMembers(members)
	e.openSurveys, e.departed = map[uint64]*survey{}, map[int]answer{}
	e.lock()
	defer e.unlock()
	e.ticker = time.AfterFunc(tickEvery, e.onTick)
	return e
}

// World returns the team of all ranks.
func (e *Engine) World() *Team { return e.world }

// progress moves what can be moved without waiting, and reports whether anything did.
func (e *Engine) progress() (moved bool) {
	moved = e.ready.head != nil
	if moved {
		e.startReady()
	}
	// The list may grow meanwhile; the newcomers wait for the next pass.
	for _, p := range e.active {
		// Reading comes first, since it may leave something to write.
		if e.receive(p, false) {
			moved = true
		}
		if e.borrow(p) {
			moved = true
		}
		if e.flush(p) {
			moved = true
			e.startReady()
		}
	}
	if e.inDoubt && e.failDeserted() {
		moved = true
	}
	if e.dead != nil {
		e.bury()
	}
	e.prune()
	return moved
}

// prune drops from the active list the peers that no longer need polling.
func (e *Engine) prune() {
	kept := 0
	for i, p := range e.active {
		p.active = p.needsPolling()
		if p.active {
			if kept != i {
				e.active[kept] = p
			}
			kept++
		}
	}
	e.active = e.active[:kept]
}

// sweep reads the links on which nothing is expected, so that peers that send ahead are not held up,
// and looks for messages that will never be received.
func (e *Engine) sweep() (moved bool) {
	moved = e.readAhead()
	e.checkStrays()
	return moved
}

// catchUp is for a call whose outcome depends on what has arrived, or gone.
func (e *Engine) catchUp() {
	if e.fault == nil {
		e.progress()
		e.readAhead()
	}
}

func (e *Engine) readAhead() (moved bool) {
	for _, p := range e.linked {
		for turn := 0; turn < turnsPerSweep && !p.expectsInput() && e.receive(p, true); turn++ {
			moved = true
			e.attend(p)
		}
	}
	return moved
}

// tick counts a poll or a sprint, and sweeps now and then, so that an engine that is never idle does so too.
func (e *Engine) tick() {
	e.polls++
	if e.polls%pollsPerSweep == 0 {
		e.sweep()
	}
}

// busy reports whether there is work that needs a driver.
func (e *Engine) busy() bool {
	return e.fault == nil && len(e.requests)+len(e.active) > 0
}
