package engine

import "github.com/tutti/tutti/internal/sched"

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
	case p.staged:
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
		a.needs = step.Needs
		if i < begun {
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
		t.reducer.Widen(in[i*block:][:block], t.clip(t.call.Src[i*p.count*p.elemSize:]), t.team.Size)
	}
}

func (e *Engine) endSlice(t *task) {
	if p := t.plan; p != nil {
		if p.staged && t.call.Writes(t.team.Rank) {
			t.reducer.Narrow(t.clip(t.call.Dst), t.buffers[sched.Out], t.team.Size)
		}
		if t.to < t.count {
			e.nextSlice(t, 0)
			return
		}
		t.round++
	} else if t.repad.Repads() {
		t.endRepad()
	}
	e.endCall(t)
}
