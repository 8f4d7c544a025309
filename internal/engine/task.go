package engine

import "github.com/tutti/tutti/internal/sched"

// A task is one call in progress.
type task struct {
	call    Call
	request *Request
	actions []action
	left    int // actions that have not finished

	// For a collective:
	plan     *plan
	seq      uint32
	from, to int // the elements of each block that the current slice covers
	buffers  buffers
	memory   memory // holds the scratch and staging buffers
}

// buffers is the memory that a schedule's regions refer to.
type buffers [sched.Scratch + 1][]byte

func (b *buffers) at(r sched.Region) []byte { return b[r.Buf][r.Off : r.Off+r.Len] }

// memory is working space that grows to the most that has been asked of it.
type memory []byte

func (m *memory) reserve(n int) []byte {
	if len(*m) < n {
		*m = make([]byte, n)
	}
	return (*m)[:n]
}

// startTask begins a call, or what a sprint has left of it. plan is nil for a send or receive.
func (e *Engine) startTask(r *Request, call *Call, plan *plan, s sprint) {
	t := e.spare.task()
	t.call, t.request, t.plan = *call, r, plan
	r.tasks = append(r.tasks, t)
	if plan == nil {
		t.setActions(1)
		a := &t.actions[0]
		a.prepare(t, nil)
		if a.key, a.fingerprint = messageKey(call.Tag), uint32(call.Type); s.begun() == 0 {
			e.ready.push(a)
		}
	} else {
		t.seq, t.to = e.nextSeq, 0
		e.nextSeq++
		e.checkRefused(t)
		if s.begun() > 0 && plan.full.Scratch > 0 {
			t.memory, e.scratch = e.scratch, t.memory // the sprint's partial results are in it
		}
		e.nextSlice(t, s.begun())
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
	t.from, t.to = t.to, min(t.to+p.perSlice, p.count)
	schedule := p.full
	if t.to == p.count {
		schedule = p.last
	}
	if p.staged() {
		e.stage(t, schedule.Scratch)
	} else {
		skip := t.from * p.reduction.Size
		t.buffers[sched.In] = t.call.Src[min(skip, len(t.call.Src)):]
		t.buffers[sched.Out] = t.call.Dst[min(skip, len(t.call.Dst)):]
		t.buffers[sched.Scratch] = t.memory.reserve(schedule.Scratch)
	}
	t.setActions(len(schedule.Steps))
	for i := range schedule.Steps {
		a, step := &t.actions[i], &schedule.Steps[i]
		a.prepare(t, step)
		a.key, a.fingerprint = collectiveKey(t.seq, step.Tag), p.fingerprint
		if a.needs = step.Needs; i < begun {
			a.needs = -1 // so that it never counts down to zero
		} else if a.needs == 0 {
			e.ready.push(a)
		}
	}
	if t.left == 0 {
		t.to = p.count // one rank, in place: no slice has anything to do
		e.endSlice(t)
	}
}

// stage widens the slice's input, and points the schedule at the result.
func (e *Engine) stage(t *task, scratch int) {
	p, narrow := t.plan, t.call.Type.Size()
	blocks, _ := t.call.Collective.Blocks(e.Size)
	block := (t.to - t.from) * p.reduction.Size
	memory := t.memory.reserve((blocks+1)*block + scratch)
	in := memory[block:][:blocks*block]
	t.buffers = buffers{sched.In: in, sched.Out: memory[:block], sched.Scratch: memory[block+len(in):]}
	for i := range blocks {
		src := t.call.Src[i*p.count*narrow:]
		p.reduction.Widen(in[i*block:][:block], src[t.from*narrow:t.to*narrow], e.Size)
	}
}

func (e *Engine) endSlice(t *task) {
	if p := t.plan; p != nil {
		if p.staged() && t.call.written(e.Rank) != nil {
			narrow := t.call.Type.Size()
			p.reduction.Narrow(t.call.Dst[t.from*narrow:t.to*narrow], t.buffers[sched.Out], e.Size)
		}
		if t.to < p.count {
			e.nextSlice(t, 0)
			return
		}
	}
	if t.request.pending--; t.request.pending == 0 {
		e.complete(t.request)
	}
}

// startReady starts every action that is free to, and those that this frees in turn.
func (e *Engine) startReady() {
	for e.ready.head != nil && e.fault == nil {
		a := e.ready.pop()
		switch peer := a.bind(); {
		case a.sends():
			e.send(a, peer)
		case a.step == nil || a.step.Verb == sched.Recv || a.step.Verb == sched.RecvReduce:
			e.post(a, peer)
		default:
			copy(a.buf, a.operand) // both are empty for a fence
			e.finish(a)
		}
	}
}

// finish records that an action is over, and readies those that waited for it.
func (e *Engine) finish(a *action) {
	if e.fault != nil {
		return
	}
	t := a.task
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

// awaited returns a peer that the task is waiting for, preferring one that it waits to hear from.
func (t *task) awaited() int {
	rank := NoPeer
	for i := range t.actions {
		if a := &t.actions[i]; a.peer != nil {
			if rank = a.peer.rank; !a.sends() {
				break
			}
		}
	}
	return rank
}
