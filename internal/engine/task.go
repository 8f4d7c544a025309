package engine

import "github.com/tutti/tutti/internal/sched"

// A task is one call in progress.
type task struct {
	call    Call // or the current stage of its script
	request *Request
	team    *Team
	actions []action
	left    int // actions that have not finished
	failed  bool

	script   *script
	stages   []stage  // still to run
	borrowed [][]byte // memory that goes back when the task ends

	// For a collective:
	collective  bool
	seq         uint64
	round       uint32 // how many of its stages were collectives, not counting the current one
	plan        *plan
	fingerprint uint32
	count       int
	from, to    int // the elements of each block that the current slice covers
	buffers     buffers
	parts       [sched.Scratch + 1][][]byte // instead of buffers, if it is uneven
	memory      memory                      // holds the scratch and staging buffers
}

// buffers is the memory that a schedule's regions refer to.
type buffers [sched.Scratch + 1][]byte

func (b *buffers) at(r sched.Region) []byte { return b[r.Buf][r.Off : r.Off+r.Len] }

func (t *task) at(r sched.Region) []byte {
	if t.plan.uneven && r.Len > 0 {
		return t.parts[r.Buf][r.Off]
	}
	return t.buffers.at(r)
}

// memory is working space that grows to the most that has been asked of it.
type memory []byte

func (m *memory) reserve(n int) []byte {
	if len(*m) < n {
		*m = make([]byte, n)
	}
	return (*m)[:n]
}

func (t *task) name() string {
	if t.script != nil {
		return t.script.name
	}
	return t.call.Name()
}

// record notes what has gone wrong. A request reports the first thing.
func (t *task) record(peer int, err error) {
	if t.failed = true; t.request.fault == nil {
		t.request.fault = &Fault{Op: t.name(), Peer: peer, Err: err}
	}
}

// startTask begins a call, or what a sprint has left of it.
func (e *Engine) startTask(r *Request, call *Call, plan *plan, s sprint) {
	t := e.spare.task()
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
	if t.script == nil {
		e.startCall(t, s)
	} else {
		e.endCall(t)
	}
}

// startCall begins a task's call, or its script's current one.
func (e *Engine) startCall(t *task, s sprint) {
	switch p := t.plan; {
	case p != nil:
		t.fingerprint, t.count, t.to = p.fingerprint, p.count, 0
		if t.script != nil {
			t.fingerprint ^= t.script.salt
		}
		if p.uneven {
			t.fingerprint ^= hashLengths(t.call.sharedParts())
			// Only a reduction goes in slices: the others need no working memory, and may not know the longest part.
			if t.count = 0; t.call.Collective.Reduces() {
				t.count = longest(t.call.sharedParts()) / p.elemSize
			}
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
		if a.prepare(t, nil); s.begun() == 0 {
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

// nextSlice readies the first steps of a collective's next slice, apart from those that have begun.
func (e *Engine) nextSlice(t *task, begun int) {
	p := t.plan
	t.from, t.to = t.to, min(t.to+p.perSlice, t.count)
	schedule := p.full
	if t.to == t.count {
		schedule = p.last
	}
	switch {
	case p.uneven:
		t.cutParts(schedule.Scratch)
	case p.staged():
		t.widen(schedule.Scratch)
	default:
		skip := t.from * p.elemSize
		t.buffers[sched.In] = t.call.Src[min(skip, len(t.call.Src)):]
		t.buffers[sched.Out] = t.call.Dst[min(skip, len(t.call.Dst)):]
		t.buffers[sched.Scratch] = t.memory.reserve(schedule.Scratch)
	}
	t.setActions(len(schedule.Steps))
	for i := range schedule.Steps {
		a, step := &t.actions[i], &schedule.Steps[i]
		a.prepare(t, step)
		if a.needs = step.Needs; i < begun {
			a.needs = -1 // so that it never counts down to zero
		} else if a.needs == 0 {
			e.ready.push(a)
		}
	}
	if t.left == 0 {
		t.to = t.count // one rank, and nothing to move: no slice has anything to do
		e.endSlice(t)
	}
}

// widen converts the slice's input, and points the schedule at the result.
func (t *task) widen(scratch int) {
	p := t.plan
	blocks, _ := t.call.Collective.Blocks(t.team.Size)
	block := (t.to - t.from) * p.reduction.Size
	memory := t.memory.reserve((blocks+1)*block + scratch)
	in := memory[block:][:blocks*block]
	t.buffers = buffers{sched.In: in, sched.Out: memory[:block], sched.Scratch: memory[block+len(in):]}
	for i := range blocks {
		p.reduction.Widen(in[i*block:][:block], t.clip(t.call.Src[i*p.count*p.elemSize:]), t.team.Size)
	}
}

func (e *Engine) endSlice(t *task) {
	if p := t.plan; p != nil {
		if p.staged() && t.call.Writes(t.team.Rank) {
			p.reduction.Narrow(t.clip(t.call.Dst), t.buffers[sched.Out], t.team.Size)
		}
		if t.to < t.count {
			e.nextSlice(t, 0)
			return
		}
		t.round++
	}
	e.endCall(t)
}

// endCall goes on to the next call of a task's script, or ends the task.
func (e *Engine) endCall(t *task) {
	if t.script != nil && e.nextStage(t) || t.team.fault != nil {
		return
	}
	if t.request.pending--; t.request.pending == 0 {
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
		switch member := a.bind(); {
		case a.sends():
			e.send(a, member)
		case a.step == nil && a.task.call.Kind >= detach:
			e.awaitOthers(a)
		case a.step == nil || a.step.Verb == sched.Recv || a.step.Verb == sched.RecvReduce:
			e.post(a, member)
		case a.step.Verb == sched.Combine:
			a.task.plan.reduction.Combine(a.buf, a.operand, a.task.at(a.step.Src2))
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
	if a.step != nil {
		for _, i := range a.step.Next {
			next := &t.actions[i]
			if next.needs--; next.needs == 0 {
				e.ready.push(next)
			}
		}
	}
	if t.left--; t.left == 0 {
		e.endSlice(t)
	}
}

// failAction ends a send, receive or probe with an error that leaves its team usable.
func (e *Engine) failAction(a *action, peer int, err error) {
	a.task.record(peer, err)
	e.finish(a)
}

// awaited returns a rank that the task is waiting for, preferring one that it waits to hear from.
func (t *task) awaited() int {
	rank := NoPeer
	for i := range t.actions {
		if a := &t.actions[i]; a.peer != nil {
			if rank = t.team.rankOf(a.peer.rank); !a.sends() {
				break
			}
		}
	}
	return rank
}
