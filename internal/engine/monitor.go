package engine

import (
	"iter"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A monitor gives a [diag.Monitor] its time and its view of the engine, and carries out its actions.
type monitor struct {
	*diag.Recorder
	state   *diag.Monitor
	engine  *Engine
	timer   *time.Timer
	strays  diag.Budget
	running map[uint64]*task // working memory of checkStrays
}

func (m *monitor) start(e *Engine) {
	m.state = diag.New(diag.Config{
		Rank: e.Rank, Silence: e.Silence, Stall: e.Stall, Lag: heartbeat.Lag, Warns: func() bool { return e.Log.Core().Enabled(zap.WarnLevel) },
	}, m, time.Now())
	m.Recorder, m.engine, m.running = &m.state.Recorder, e, map[uint64]*task{}
	m.timer = time.AfterFunc(diag.TickEvery, m.onTimer)
}

// onTimer takes the lock.
func (m *monitor) onTimer() {
	e := m.engine
	if e.Stall > 0 && e.driver.InUserCode() {
		defer time.AfterFunc(max(e.Stall, diag.TickEvery), func() {
			e.Log.Warn("a reduction or an observer has not returned, and holds up all calls of this rank", zap.Stringer("for", e.Stall))
		}).Stop()
	}
	e.change(func() { m.perform(m.state.Tick(time.Now()), m.sendLater) })
}

func (m *monitor) handle(event diag.Event) { m.perform(m.state.Handle(time.Now(), event), m.sendLater) }

// hear takes the lock. It replies on the caller's goroutine, since a closed engine may start none.
func (m *monitor) hear(msg diag.Message) {
	var sends []diag.Send
	m.engine.driver.Locked(func() {
		m.perform(m.state.Handle(time.Now(), msg), func(s diag.Send) { sends = append(sends, s) })
		m.engine.driver.Wake()
	})
	for _, s := range sends {
		m.send(s)
	}
}

func (m *monitor) sendLater(s diag.Send) { m.engine.background.Go(func() { m.send(s) }) }

// send is called without the lock.
func (m *monitor) send(s diag.Send) {
	for _, rank := range s.To {
		m.engine.Network.Tell(rank, ControlEvent{Kind: Diagnose, Rank: s.Message.From, Query: s.Message.Query, Reply: s.Message.Reply})
	}
}

func (m *monitor) perform(actions []diag.Action, send func(diag.Send)) {
	e := m.engine
	for _, action := range actions {
		switch a := action.(type) {
		case diag.Send:
			send(a)
		case diag.Fail:
			a.Comm.(monitored).failAll(a.Notice)
		case diag.Expire:
			if r := (*Request)(a.Request.(*watched)); r.serial != 0 {
				r.expire(a.Culprit, a.Finding)
			}
		case diag.Warn:
			e.warnings.warn("a call has stalled", a.Fields...)
		case diag.Ping:
			e.endpoint.Ping(a.Rank, a.Pong)
			e.executor.runReady()
		case diag.Housekeep:
			m.housekeep(a.Ticks)
		}
	}
	if !e.stopped {
		m.timer.Reset(time.Until(m.state.Due()))
	}
}

func (m *monitor) housekeep(ticks int) {
	const ticksPerSweep = 4 // so that a stray message shows on a rank that makes no more calls
	e := m.engine
	if ticks%ticksPerSweep == 0 && !e.driver.Driving() {
		e.endpoint.ReadAhead()
	}
	m.checkStrays(diag.ScansPerTick)
}

// dispute fails a communicator for a message from a member that is in a different collective.
func (m *monitor) dispute(c *Comm, member int, seq uint64, round, fingerprint uint32) {
	m.handle(diag.Mismatch{Comm: monitored{c}, Member: member, Position: diag.Position{Comm: c.ID, Seq: seq, Round: round, Fingerprint: fingerprint}})
}

func (m *monitor) disputed(c *Comm) bool { return m.state.Disputed(monitored{c}) }

// Comm implements [diag.View].
func (m *monitor) Comm(id uint64) diag.Comm {
	if c := m.engine.comms.byID[id]; c != nil {
		return monitored{c}
	}
	return nil
}

// Requests implements [diag.View].
func (m *monitor) Requests() (iter.Seq[diag.Request], int) {
	comms := &m.engine.comms
	return func(yield func(diag.Request) bool) {
		if comms.requests.total() == 0 {
			return
		}
		for _, c := range comms.byContext {
			for r := range c.requests.All {
				if !yield((*watched)(r)) {
					return
				}
			}
		}
	}, comms.requests.total() + len(comms.byContext)
}

// Silent implements [diag.View].
func (m *monitor) Silent(yield func(rank int, linked bool) bool) {
	e := m.engine
	for rank, linked := range e.endpoint.Silent {
		if (e.endpoint.Needs(rank) || linked && e.liveness.listensTo(rank)) && !yield(rank, linked) {
			return
		}
	}
}

// monitored is a communicator as a [diag.Comm].
type monitored struct{ *Comm }

func (c monitored) Group() *call.Group  { return &c.Comm.Group }
func (c monitored) PendingKeys() string { return c.pendingKeys() }

func (c monitored) Begun(seq uint64) bool {
	if seq&call.PendingSeq == 0 {
		return c.nextSeq > seq || seq&call.KeyedSeq != 0
	}
	for t := range c.tasks {
		if t.call.Keyed() && call.PendingSeqOf(t.call.Extra.Key) == seq {
			return true
		}
	}
	return false
}

func (c monitored) Collective(seq uint64) *diag.Call {
	for t := range c.tasks {
		if t.isCollective() && t.position() == seq {
			return t.diagnose()
		}
	}
	return nil
}

// watched is a request as a [diag.Request].
type watched Request

func (r *watched) Comm() diag.Comm        { return monitored{r.comm} }
func (r *watched) Watch() *diag.Watch     { return &r.watch }
func (r *watched) Collective() *diag.Call { return (*Request)(r).collective().diagnose() }
func (r *watched) Stalled() *diag.Call    { return (*Request)(r).find((*task).canStall).diagnose() }

func (r *watched) State() diag.State {
	state := diag.State{Serial: r.serial, Steps: r.pending << 24}
	for _, root := range r.tasks {
		if root.over {
			continue
		}
		state.Collective, state.Stallable = state.Collective || root.isCollective(), state.Stallable || root.canStall()
		if root.isPending() {
			state.Steps--
			continue
		}
		state.Begun = state.Begun || root.isCollective()
		for t := root; t != nil; t = t.child {
			state.Steps += t.left + t.window.position() + int(t.round)<<16
		}
		for s := range root.allSteps {
			state.Bytes += s.Moved()
		}
	}
	for _, th := range r.threads {
		state.Steps += int(th.moves.Load()) << 16
	}
	return state
}

// canStall reports whether it is worth a warning if the call stands still.
func (t *task) canStall() bool { return !t.call.Idle && (t.request.awaited || t.isCollective()) }

// position returns the number of a collective, or what stands for that while it is pending.
func (t *task) position() uint64 {
	if t.isPending() {
		return call.PendingSeqOf(t.call.Extra.Key)
	}
	return t.seq
}

// diagnose returns nil for a nil task.
func (t *task) diagnose() *diag.Call {
	if t == nil {
		return nil
	}
	current := t.current()
	signature := current.signature
	if signature.Call != nil {
		signature.Call = new(*signature.Call) // the task may be reused before the replies come
	}
	mayAgree := signature.MayAgree
	if t.isPending() {
		mayAgree = func(uint32) bool { return true } // the other rank may be at the key's next use
	}
	return &diag.Call{
		Position:   diag.Position{Comm: t.comm.ID, Seq: t.position(), Round: current.round, Fingerprint: signature.Fingerprint},
		Collective: t.isCollective(), Text: t.describe(), Awaited: t.awaited(), Request: (*watched)(t.request), MayAgree: mayAgree,
	}
}
