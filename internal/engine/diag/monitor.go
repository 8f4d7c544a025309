// Package diag finds out why a call does not end, and says so: ranks that disagree, ranks that have not arrived, links that
// have fallen silent, and calls that stall. It asks other ranks through control events, apart from the links.
package diag

import (
	"iter"
	"slices"
	"sort"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
)

// TickEvery is how often a monitor looks at its rank, whether or not that is in a call. Stalls and silence are counted in
// ticks and not by the clock, so that a pause of this process is not held against others.
const TickEvery = 250 * time.Millisecond

// Config is a rank's limits.
type Config struct {
	Rank int // in the job
	// Silence is how long a link that is waited on may bring nothing, and Stall how long a call may stand still before
	// that is logged. Zero is for ever.
	Silence, Stall time.Duration
	// Warns reports whether a warning would be logged. If not, this rank leaves it to the others.
	Warns func() bool
	// Lag returns how long this process's goroutines wait for a processor.
	Lag func() time.Duration
}

// A Monitor is a state machine. It reads no clock and does no I/O: time enters through Tick and Handle, and both return
// what the engine must do. Tick must be called at the time that Due gives. It looks at the engine only through a [View].
type Monitor struct {
	Recorder
	cfg  Config
	view View

	now     time.Time
	ticks   int
	alarms  []alarm // in the order of their times
	actions []Action
	budget  Budget

	comms     map[Comm]*commState
	queries   map[uint64]*inquiry
	lastQuery uint64
	final     map[int]Reply   // of ranks that have left, by their rank in the job
	silent    map[int]silence // by rank in the job
}

// A View is the engine, as its monitor sees it.
type View interface {
	// Comm returns the open communicator with an ID, or nil.
	Comm(id uint64) Comm
	// Requests yields those in progress, each communicator's in the order of their starts. cost is how much work that is.
	Requests() (all iter.Seq[Request], cost int)
	// Silent yields the ranks of the job that calls are waiting for, and from which nothing has come since the last tick.
	Silent(yield func(rank int, linked bool) bool)
}

// A Comm is a communicator, as a monitor sees it.
type Comm interface {
	Group() *call.Group
	// Begun reports whether a collective has been started.
	Begun(seq uint64) bool
	// Collective returns one that is in progress, or nil.
	Collective(seq uint64) *Call
	// PendingKeys describes the keys that this rank has given and others have not, or returns "".
	PendingKeys() string
}

// A Request is a group of calls, as a monitor sees it. It may be reused for other calls, and then has another serial.
type Request interface {
	Comm() Comm
	Watch() *Watch
	State() State
	// Collective returns its first collective in progress, and Stalled the call to name if it stands still. Both may be nil.
	Collective() *Call
	Stalled() *Call
}

// A State changes whenever one of a request's messages moves or ends.
type State struct {
	Serial                uint64 // 0 once it is over
	Steps, Bytes          int
	Collective, Stallable bool // whether the methods of those names return a call
	Begun                 bool // one of its collectives is not waiting for its key
}

// A Call describes one in progress.
type Call struct {
	Position
	Collective bool
	Text       string
	Awaited    int // a member that it is waiting for, or NoPeer
	Request    Request
	MayAgree   func(fingerprint uint32) bool
}

// A Position is one round of one collective.
type Position struct {
	Comm, Seq          uint64
	Round, Fingerprint uint32
}

// An Event is something for [Monitor.Handle]: a [Message], [Mismatch], [Deadline], [Conclude] or [Stopped].
type Event interface{ handle(m *Monitor) }

// An Action is something for the engine to do: a [Send], [Fail], [Expire], [Warn], [Ping] or [Housekeep].
type Action interface{ action() }

// The actions.
type (
	// Send gives a message to some ranks of the job.
	Send struct {
		To      []int
		Message Message
	}
	// Fail fails a communicator on every rank.
	Fail struct {
		Comm   Comm
		Notice call.Notice
	}
	// Expire cancels a request whose deadline has passed. Finding, if it is not empty, says who held it up.
	Expire struct {
		Request Request
		Culprit int
		Finding string
	}
	// Warn logs a stall.
	Warn struct{ Fields []zap.Field }
	// Ping asks a rank of the job for a sign of life on its link or, with Pong, gives it one.
	Ping struct {
		Rank int
		Pong bool
	}
	// Housekeep comes once a tick, for the engine's own periodic work.
	Housekeep struct{ Ticks int }
)

func (Send) action()      {}
func (Fail) action()      {}
func (Expire) action()    {}
func (Warn) action()      {}
func (Ping) action()      {}
func (Housekeep) action() {}

// commState is what a monitor knows of the queries on one communicator.
type commState struct {
	dispute  *inquiry
	rollCall bool // one is under way
	// The ticks of the last stall warnings by any member. One of a receive, which may be meant to wait, must not hide one of a collective.
	warnedAt, warnedOfCollectiveAt int
}

// Stopped says that a communicator has failed or closed. Its queries come to nothing.
type Stopped struct{ Comm Comm }

func (s Stopped) handle(m *Monitor) { delete(m.comms, s.Comm) }

type alarm struct {
	at   time.Time
	ring func()
}

// New returns a monitor whose first tick is due [TickEvery] after now.
func New(cfg Config, view View, now time.Time) *Monitor {
	m := &Monitor{cfg: cfg, view: view, now: now, comms: map[Comm]*commState{}, queries: map[uint64]*inquiry{}, final: map[int]Reply{}}
	m.after(TickEvery, m.inspect)
	return m
}

// Due returns when Tick is.
func (m *Monitor) Due() time.Time { return m.alarms[0].at }

// Tick does what has come due.
func (m *Monitor) Tick(now time.Time) []Action {
	m.now = now
	for !m.Due().After(now) {
		ring := m.alarms[0].ring
		m.alarms = m.alarms[1:]
		ring()
	}
	return m.takeActions()
}

// Handle acts on an event.
func (m *Monitor) Handle(now time.Time, event Event) []Action {
	m.now = now
	event.handle(m)
	return m.takeActions()
}

func (m *Monitor) do(a Action) { m.actions = append(m.actions, a) }

func (m *Monitor) takeActions() []Action {
	actions := m.actions
	m.actions = nil
	return actions
}

func (m *Monitor) after(wait time.Duration, ring func()) {
	at := m.now.Add(wait)
	i := sort.Search(len(m.alarms), func(i int) bool { return m.alarms[i].at.After(at) })
	m.alarms = slices.Insert(m.alarms, i, alarm{at, ring})
}

// inTurn spreads the members over a time, so that the first to ask is heard before the others would.
func (m *Monitor) inTurn(c Comm, over time.Duration, ring func()) {
	g := c.Group()
	m.after(over/time.Duration(g.Size)*time.Duration(g.Rank), ring)
}

func (m *Monitor) inspect() {
	m.after(TickEvery, m.inspect)
	m.ticks++
	m.do(Housekeep{m.ticks})
	m.checkStalls()
	m.checkSilence()
}

func (m *Monitor) stateOf(c Comm) *commState {
	if m.comms[c] == nil {
		m.comms[c] = new(commState)
	}
	return m.comms[c]
}

func ticksIn(d time.Duration) int { return int((d-1)/TickEvery) + 1 }

// A Budget spaces out a scan whose cost grows with what is outstanding, so that on average it costs a constant.
type Budget struct{ saved int }

// ScansPerTick is how many items may be looked at in a tick: about a millisecond's worth.
const ScansPerTick = 1 << 14

// Allows adds to the budget, and reports whether that now covers a scan. If so, it is spent.
func (b *Budget) Allows(earned, cost int) bool {
	b.saved += earned
	if b.saved < cost {
		return false
	}
	b.saved = 0
	return true
}
