package engine

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

// A Routine is a collective whose messages depend on the data, so that no schedule can be written for it.
// Its methods, and its turns, run under the engine's lock, on any goroutine.
type Routine interface {
	// Check says why c is invalid on a team of that size. It touches no buffer.
	// A pointer here would move the calls of every Do to the heap.
	Check(c Call, size int) error
	// Begin starts one run.
	Begin(p *Post) Run
}

// A Run is a routine in progress.
type Run interface {
	// Turn is called at first, and again when all that the last turn asked to receive has come. It reports whether it
	// wants another. If not, the call is over when its sends and receives are.
	Turn() (more bool)
}

// A Post carries the messages of a routine. They bear the collective's number, so they meet no other call's.
type Post struct {
	Rank, Size int
	Call       Call

	task        *task
	plan        *plan
	reducer     reducer
	fingerprint uint32
	active      bool
	run         Run    // nil after its last turn
	turn        action // goes through the ready queue, so that a turn never runs in the midst of a read or write
	awaited     int    // what must happen before that
	inner       Call   // the plain collective to run next, if any

	letters []*letter // all that it has made, of which those in idle are free
	idle    []*action
	watch
}

func (t *Team) checkRoutine(c *Call) (*plan, error) {
	if err := c.Extra.Routine.Check(*c, t.Size); err != nil {
		return nil, err
	}
	return t.plan(planKey{collective: c.Collective, elem: c.Elem, op: c.Op, algorithm: c.Algorithm, bytes: len(c.Dst)})
}

func (t *task) inRoutine() bool { return t.post != nil && t.post.active }

func (e *Engine) beginRoutine(t *task) {
	if t.post == nil {
		t.post = &Post{task: t, turn: action{task: t, role: takesTurn}}
	}
	p := t.post
	p.Rank, p.Size, p.Call, p.plan, p.fingerprint = t.team.Rank, t.team.Size, t.call, t.plan, t.fingerprint^t.call.Extra.Salt
	p.active = true
	p.reducer.bind(t.team, &p.Call, p.plan)
	p.run = p.Call.Extra.Routine.Begin(p)
	p.resume()
}

// resume makes the routine the task's current call, and gives it a turn.
func (p *Post) resume() {
	t := p.task
	t.call, t.plan, t.fingerprint = p.Call, p.plan, p.fingerprint
	t.setActions(0)
	t.team.engine.history.next().setRound(t)
	p.readyTurn()
}

func (p *Post) readyTurn() {
	p.task.left++
	p.task.team.engine.ready.push(&p.turn)
}

func (p *Post) takeTurn() {
	t := p.task
	if !p.run.Turn() {
		p.run = nil
	}
	t.left--
	switch {
	case t.team.fault != nil:
	case p.inner.Collective != 0:
		p.startInner()
	default:
		p.advance(true)
	}
}

// advance gives the routine its next turn, or ends it, if it is time for that.
// due says that the last turn, or something that the next one waits for, has just ended.
func (p *Post) advance(due bool) {
	switch t := p.task; {
	case p.run != nil && due && p.awaited == 0:
		p.readyTurn()
	case p.run == nil && t.left == 0:
		p.active, p.Call, p.plan = false, Call{}, nil
		p.reducer.release()
		clear(p.arrivals[:cap(p.arrivals)])
		p.arrivals = p.arrivals[:0]
		t.round++
		t.team.engine.endCall(t)
	}
}

// Protocol returns how the call is to be done.
func (p *Post) Protocol() sched.Protocol { return p.plan.protocol }

// Reduction returns how the call combines its elements.
func (p *Post) Reduction() *kernel.Reduction { return &p.reducer.Reduction }

// Memory returns working memory with arbitrary contents, which lasts until the call is over.
func (p *Post) Memory(bytes int) []byte { return p.task.borrow(bytes) }

// Collective runs a plain collective before the next turn. It must be all that the first turn does.
func (p *Post) Collective(c Call) { p.inner = c }

func (p *Post) startInner() {
	t := p.task
	t.call, p.inner = p.inner, Call{}
	var err error
	if t.plan, err = t.team.checkCall(&t.call); err != nil {
		p.Fail(err)
		return
	}
	t.team.engine.startCall(t, sprint{})
}

// Failed reports whether the team has stopped in this turn. The call's buffers may then be the caller's again.
func (p *Post) Failed() bool { return p.task.team.fault != nil }

// Fail fails the team on every rank, since the others may be waiting for this one.
func (p *Post) Fail(err error) { p.task.giveUp(err) }

func (t *task) giveUp(err error) {
	t.record(NoPeer, err)
	t.team.failAll(Notice{Culprit: t.team.Rank, Class: GaveUp, Text: fmt.Sprintf(
		"rank %d could not go on with collective %d: %s: %v", t.team.Rank, t.seq+1, t.name(), err)})
}
