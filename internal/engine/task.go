package engine

import (
	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
)

// A task is one call in progress.
type task struct {
	call      Call // or the current stage of its script
	request   *Request
	team      *Team
	actions   []action
	left      int // actions that have not finished
	failed    bool
	withdrawn bool // it has ended with no effect
	idle      bool
	event     *Event // nil if nobody observes
	repad     repad  // of a receive

	script   *script
	stages   []stage  // still to run
	borrowed [][]byte // memory that goes back when the task ends
	post     *Post    // nil until it first runs a routine
	runner   *Runner  // of an errand

	// For a collective:
	collective  bool
	seq         uint64
	round       uint32 // how many of its stages were collectives, not counting the current one
	plan        *plan
	reducer     reducer
	fingerprint uint32
	ordinal     ordinal
	count       int
	from, to    int // the elements of each block that the current slice covers
	buffers     buffers
	parts       [sched.Scratch + 1][][]byte // instead of buffers, if it is uneven
	memory      memory                      // holds the scratch and staging buffers
}

func (t *task) name() string {
	if t.script != nil {
		return t.script.name
	}
	if t.inRoutine() {
		return t.post.Call.Name()
	}
	if t.runner != nil {
		return t.runner.Call.Name()
	}
	return t.call.Name()
}

// borrow returns working memory with arbitrary contents, which lasts until the task ends.
func (t *task) borrow(bytes int) []byte {
	buf := t.team.engine.spare.buffer(bytes)
	if bytes > 0 {
		t.borrowed = append(t.borrowed, buf)
	}
	return buf
}

// allActions yields the task's actions. Those that are over have no peer.
func (t *task) allActions(yield func(*action) bool) {
	for i := range t.actions {
		if !yield(&t.actions[i]) {
			return
		}
	}
	for i := 0; t.inRoutine() && i < len(t.post.letters); i++ {
		if !yield(&t.post.letters[i].action) {
			return
		}
	}
}

// record notes what has gone wrong. A request reports the first thing.
func (t *task) record(peer int, err error) {
	t.failed = true
	if t.request.fault == nil {
		t.request.fault = &Fault{Op: t.name(), Peer: peer, Err: err}
	}
}

// startTask begins a call, or what a sprint has left of it.
func (e *Engine) startTask(r *Request, call *Call, plan *plan, o ordinal, event *Event, s sprint) {
	t := e.spare.task()
	t.event, t.ordinal, t.withdrawn, t.idle = event, o, false, call.Idle
	t.call, t.request, t.team, t.plan, t.script = *call, r, r.team, plan, nil
	t.failed, t.collective, t.round = false, call.Collective != 0, 0
	r.tasks = append(r.tasks, t)
	if plan != nil && plan.script != nil {
		t.script, t.stages, t.plan = plan.script, plan.script.stages, nil
		if !t.script.prepared {
			t.borrowed = append(t.borrowed, t.script.memory...)
		}
	}
	if t.collective {
		t.seq = t.team.nextSeq
		t.team.nextSeq++
		t.team.checkAbsent(t)
	}
	switch {
	case t.script != nil:
		e.endCall(t)
	case plan != nil && plan.errand != nil:
		t.plan = plan.errand.whole
		e.beginErrand(t, *plan.errand)
	default:
		e.startCall(t, s)
	}
}

// startCall begins a task's call, or its script's current one.
func (e *Engine) startCall(t *task, s sprint) {
	if t.plan == nil && t.call.Peer != NoPeer && t.call.Kind <= Probe && t.runner == nil {
		e.history.next().setMessage(t.team, &t.call)
	}
	switch p := t.plan; {
	case p != nil:
		t.fingerprint, t.count, t.to = p.fingerprint, p.count, 0
		if t.inRoutine() {
			t.fingerprint = t.post.fingerprint // the routine decides its inner call, and a round has one fingerprint
		} else if t.script != nil {
			t.fingerprint ^= t.script.salt ^ t.call.mark()
		}
		if p.protocol.Kind != 0 {
			e.beginRoutine(t)
			return
		}
		t.reducer.bind(t.team, &t.call, p)
		if p.uneven {
			t.fingerprint ^= hashLengths(t.call.sharedParts())
			// Only a reduction goes in slices: the others need no working memory, and may not know the longest part.
			t.count = 0
			if t.call.Collective.Reduces() {
				t.count = longest(t.call.sharedParts()) / p.elemSize
			}
		}
		if t.runner != nil {
			t.fingerprint = t.runner.fingerprint
		} else {
			e.history.next().setRound(t)
		}
		if s.begun() > 0 && p.full.Scratch > 0 {
			t.memory, e.scratch = e.scratch, t.memory // the sprint's partial results are in it
		}
		e.nextSlice(t, s.begun())
	case t.call.Peer == NoPeer:
		t.reportNothing()
		e.endCall(t)
	case t.call.Mode == Buffered:
		e.sendBuffered(t)
		e.endCall(t)
	default:
		t.setActions(1)
		a := &t.actions[0]
		a.prepare(t, nil)
		if s.begun() == 0 {
			e.ready.push(a)
		}
	}
	e.resume(t, s)
}

func (t *task) setActions(n int) {
	if cap(t.actions) < n {
		t.actions = make([]action, n)
	}
	t.actions, t.left = t.actions[:n], n
}

// endCall goes on with a task's routine, errand or script, or ends the task.
func (e *Engine) endCall(t *task) {
	if t.inRoutine() {
		t.post.resume()
		return
	}
	if t.runner != nil {
		t.runner.endStage()
		return
	}
	if (t.script == nil || !e.nextStage(t)) && t.team.fault == nil {
		e.endTask(t)
	}
}

func (e *Engine) endTask(t *task) {
	if t.event != nil {
		t.event.done = !t.failed
	}
	t.request.pending--
	if t.request.pending == 0 {
		e.complete(t.request)
	}
}

// startReady starts every action that is free to, and those that this frees in turn.
func (e *Engine) startReady() {
	for e.ready.head != nil && e.fault == nil {
		a := e.ready.pop()
		if a.task.team.fault != nil {
			continue
		}
		if a.role != 0 {
			a.task.post.start(a)
			continue
		}
		switch member := a.bind(); {
		case a.sends():
			e.send(a, member)
		case a.step == nil && a.task.call.Kind >= detach:
			e.awaitOthers(a)
		case a.step == nil || a.step.Verb == sched.Recv || a.step.Verb == sched.RecvReduce:
			e.post(a, member)
		case a.step.Verb == sched.Combine:
			a.task.reducer.Combine(a.buf, a.operand, a.task.at(a.step.Src2))
			e.finish(a)
		case a.bypassesCache() && !element.Overlap(a.buf, a.operand):
			sys.Stream(a.buf, a.operand)
			e.finish(a)
		default:
			copy(a.buf, a.operand) // both are empty for a fence
			e.finish(a)
		}
	}
}

// finish records that an action is over, and readies those that waited for it.
func (e *Engine) finish(a *action) {
	t := a.task
	if t.team.fault != nil {
		return
	}
	a.peer, a.buf, a.operand = nil, nil, nil
	if a.role != 0 {
		if a.role != spoilt {
			t.post.finish(a)
		}
		return
	}
	if a.step != nil {
		for _, i := range a.step.Next {
			next := &t.actions[i]
			next.needs--
			if next.needs == 0 {
				e.ready.push(next)
			}
		}
	}
	t.left--
	if t.left == 0 {
		e.endSlice(t)
	}
}

// failAction ends a send, receive or probe that has had no effect, with an error that leaves its team usable.
func (e *Engine) failAction(a *action, peer int, err error) {
	a.task.withdrawn = true
	a.task.record(peer, err)
	e.finish(a)
}

// awaited returns a rank that the task is waiting for, preferring one that it waits to hear from.
func (t *task) awaited() int {
	rank := NoPeer
	for a := range t.allActions {
		if a.peer != nil {
			rank = t.team.rankOf(a.peer.rank)
			if !a.sends() {
				break
			}
		}
	}
	return rank
}
