package engine

import (
	"context"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/sched"
)

// A sprint is the start of a blocking call on an engine that has nothing else to do. It takes the steps in order,
// straight on the links, for as long as each goes as expected, and most short calls end within it.
// At the first surprise or delay it stops, and tasks carry on from there.
//
// Tasks and queues cost several times as much as moving a short message between two cores.
type sprint struct {
	calls int   // how many have finished
	steps int   // how many of the next call have finished
	stuck *peer // with whom the next step is half done, if it is
}

// A sprint looks for a message so many times before it stops. Where ranks outnumber cores, it yields between looks.
const sprintPolls, sprintYields = 128, 4

func (e *Engine) canSprint() bool { return len(e.requests)+len(e.active) == 0 && !e.driving }

func (t *Team) sprint(ctx context.Context, calls []Call, plans []*plan, group *Group) (s sprint) {
	e := t.engine
	if len(plans) > 1 && readsFirst(plans) {
		return s
	}
	for ; s.calls < len(calls); s.calls++ {
		c, p := &calls[s.calls], plans[s.calls]
		// Waiting would hold up the calls behind this one.
		patient := s.calls == len(calls)-1
		var ok bool
		switch {
		case p != nil:
			ok = p.sprints && t.sprintCollective(&s, c, p, group.ordinal(s.calls), patient)
		case c.Peer < 0 || c.Tag < 0 || c.Mode == Synchronous || c.Mode == Buffered || c.Status != nil || c.Extra != nil:
		case c.Kind == Send:
			ok = e.sendNow(&s, c, t.members[c.Peer], t.messageKey(c.Tag), stamp{fingerprint: c.Elem.ID}, c.Src)
		case c.Kind == Recv:
			if from := t.expect(ctx, c.Peer, t.messageKey(c.Tag), stamp{fingerprint: c.Elem.ID}, len(c.Dst), patient); from != nil {
				ok = e.takeNow(&s, from, c.Dst, nil, nil, false)
			}
		}
		if !ok {
			break
		}
		if p == nil {
			e.history.next().setMessage(t, c)
		}
	}
	return s
}

// readsFirst reports whether a call must read its source before any other of its group may write.
func readsFirst(plans []*plan) bool {
	for _, p := range plans {
		if p != nil && p.script != nil && len(p.script.first) > 0 {
			return true
		}
	}
	return false
}

func (t *Team) sprintCollective(s *sprint, c *Call, p *plan, o ordinal, patient bool) bool {
	e := t.engine
	var memory buffers // a literal would be built aside and then copied
	memory[sched.In], memory[sched.Out], memory[sched.Scratch] = c.Src, c.Dst, e.scratch.reserve(p.full.Scratch)
	for i := range p.full.Steps {
		step := &p.full.Steps[i]
		key, ok := collectiveKey(t.nextSeq, 0, step.Tag), true
		switch step.Verb {
		case sched.Send:
			ok = e.sendNow(s, c, t.members[step.Peer], key, stamp{p.fingerprint, o}, memory.at(step.Src))
		case sched.Recv, sched.RecvReduce:
			from := t.expect(context.Background(), step.Peer, key, stamp{p.fingerprint, o}, step.Dst.Len, patient)
			ok = from != nil && e.takeNow(s, from, memory.at(step.Dst), memory.at(step.Src), p, step.Peer < t.Rank)
		case sched.Copy:
			copy(memory.at(step.Dst), memory.at(step.Src))
		case sched.Combine:
			p.reduction.Combine(memory.at(step.Dst), memory.at(step.Src), memory.at(step.Src2))
		}
		if !ok {
			s.steps = i
			return false
		}
	}
	e.history.next().setCollective(t, t.nextSeq, c, p)
	t.nextSeq++
	return true
}

// sendNow writes a whole message, if that needs no waiting.
func (e *Engine) sendNow(s *sprint, c *Call, to member, key uint64, st stamp, data []byte) bool {
	p := e.peers[to.job]
	if p == nil || p.link == nil || p.deaf || p.active || len(data) > e.limits.eager || cost(len(data)) > p.credit ||
		len(data) >= minLent && e.wouldLend(p, c, data) {
		return false
	}
	p.credit -= cost(len(data))
	e.countSent(to.job, len(data))
	head := p.encode(header{kind: frameMessage, size: uint64(len(data)), key: teamKey(to.slot) | key, stamp: st}, len(data))
	n, err := p.link.Write(head, data)
	if n == len(head)+len(data) {
		return true
	}
	p.head, p.body, p.deaf = head, data, err != nil
	p.wrote(n)
	s.stuck = p
	return false
}

// expect returns the peer if the next frame from it is exactly this message, and ctx has not ended. Its header is then consumed.
func (t *Team) expect(ctx context.Context, from int, key uint64, st stamp, size int, patient bool) *peer {
	p := t.engine.peers[t.members[from].job]
	if p == nil || p.link == nil || p.early.head != nil || p.have > 0 || p.filling != nil {
		return nil
	}
	data, err := p.link.Peek(headerSize)
	if len(data) == 0 && err == nil && patient && !p.pumped {
		data = t.engine.dwell(p)
	}
	skip := padding(data)
	if len(data) < skip+headerSize {
		return nil
	}
	h, credit := decodeHeader((*[headerSize]byte)(data[skip:]))
	if h != (header{kind: frameMessage, size: uint64(size), key: teamKey(t.slot) | key, stamp: st}) ||
		p.credit+credit > t.engine.limits.window || ctx.Err() != nil {
		return nil
	}
	p.link.Discard(skip + headerSize)
	p.credit += credit
	p.held += cost(size)
	p.owed += cost(size)
	return p
}

// dwell waits a little for anything from p. Where ranks outnumber cores, it gives this one up meanwhile.
func (e *Engine) dwell(p *peer) (data []byte) {
	var err error
	if !e.Crowded {
		for polls := 0; len(data) == 0 && err == nil && polls < sprintPolls; polls++ {
			sys.Pause()
			data, err = p.link.Peek(headerSize)
		}
		return data
	}
	if e.OneProcess {
		return nil // its peers are goroutines, and may need the lock
	}
	began := e.Clock()
	for yields := 0; len(data) == 0 && err == nil && yields < sprintYields && e.knocking.Load() == 0; yields++ {
		sys.Yield()
		data, err = p.link.Peek(headerSize)
	}
	if e.dealings != nil {
		e.dealings[p.rank].Waited += e.Clock() - began
	}
	return data
}

// takeNow reads a payload into dst, reduced with operand if there is one, if all of it arrives soon.
func (e *Engine) takeNow(s *sprint, p *peer, dst, operand []byte, plan *plan, peerIsLower bool) bool {
	for done := 0; done < len(dst); {
		var n int
		if len(operand) == 0 {
			n, _ = p.link.Read(dst[done:]) // a task will meet the error again
		} else {
			data, _ := p.link.Peek(len(dst) - done)
			n = len(dst) - done
			if len(data) < n {
				n = len(data) - len(data)%plan.reduction.Size
			}
			combineInOrder(plan.reduction.Combine, peerIsLower, dst[done:done+n], operand[done:done+n], data[:n])
			p.link.Discard(n)
		}
		if n == 0 && !e.moreComes(p) {
			p.due, s.stuck = len(dst)-done, p
			return false
		}
		done += n
	}
	if p.mustReturnCredit() {
		e.flush(p)
		e.attend(p)
	}
	return true
}

// moreComes waits a little for the next piece of a message, which a peer with a core of its own is writing now.
func (e *Engine) moreComes(p *peer) bool {
	if e.Crowded || !p.near {
		return false
	}
	data, err := p.link.Peek(1)
	return len(data) == 0 && err == nil && len(e.dwell(p)) > 0 // bytes that are there already are part of an element
}

// resume gives a new task what a sprint has done of its call.
func (e *Engine) resume(t *task, s sprint) {
	if p := s.stuck; p != nil {
		a := &t.actions[s.steps]
		a.peer = p
		a.bind()
		if a.sends() {
			p.finishing = a
		} else {
			a.size, a.done, p.filling = len(a.buf), len(a.buf)-p.due, a
		}
		e.attend(p)
	}
	for i := range s.steps {
		e.finish(&t.actions[i])
	}
}

// begun returns how many steps of the unfinished call must not be started again.
func (s sprint) begun() int {
	if s.stuck != nil {
		return s.steps + 1
	}
	return s.steps
}
