package engine

import (
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/sys"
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

// sprintPolls is how often a sprint looks for a message before it stops.
const sprintPolls = 128

func (e *Engine) canSprint() bool { return len(e.requests)+len(e.active) == 0 && !e.driving }

func (e *Engine) sprint(calls []Call, plans []*plan) (s sprint) {
	for ; s.calls < len(calls); s.calls++ {
		c, p := &calls[s.calls], plans[s.calls]
		// Waiting would hold up the calls behind this one.
		patient := !e.Crowded && s.calls == len(calls)-1
		var ok bool
		switch {
		case p != nil:
			ok = e.sprintCollective(&s, c, p, patient)
		case c.Send:
			ok = e.sendNow(&s, c.Peer, messageKey(c.Tag), uint32(c.Type), c.Src)
		default:
			if from := e.expect(c.Peer, messageKey(c.Tag), uint32(c.Type), len(c.Dst), patient); from != nil {
				ok = e.takeNow(&s, from, c.Dst, nil, nil)
			}
		}
		if !ok {
			break
		}
	}
	return s
}

func (e *Engine) sprintCollective(s *sprint, c *Call, p *plan, patient bool) bool {
	if p.count > p.perSlice || p.staged() || len(e.refusals.others) > 0 {
		return false
	}
	memory := buffers{sched.In: c.Src, sched.Out: c.Dst, sched.Scratch: e.scratch.reserve(p.full.Scratch)}
	for i := range p.full.Steps {
		step := &p.full.Steps[i]
		key, ok := collectiveKey(e.nextSeq, step.Tag), true
		switch step.Verb {
		case sched.Send:
			ok = e.sendNow(s, step.Peer, key, p.fingerprint, memory.at(step.Src))
		case sched.Recv, sched.RecvReduce:
			from := e.expect(step.Peer, key, p.fingerprint, step.Dst.Len, patient)
			ok = from != nil && e.takeNow(s, from, memory.at(step.Dst), memory.at(step.Src), p)
		case sched.Copy:
			copy(memory.at(step.Dst), memory.at(step.Src))
		}
		if !ok {
			s.steps = i
			return false
		}
	}
	e.nextSeq++
	return true
}

// sendNow writes a whole message, if that needs no waiting.
func (e *Engine) sendNow(s *sprint, to int, key uint64, fingerprint uint32, data []byte) bool {
	p := e.peers[to]
	if p == nil || p.link == nil || p.deaf || p.active || len(data) > e.limits.eager || cost(len(data)) > p.credit {
		return false
	}
	p.credit -= cost(len(data))
	head := e.encode(p, header{kind: frameMessage, size: uint64(len(data)), key: key, fingerprint: fingerprint}, len(data))
	n, err := p.link.Write(head, data)
	if n == len(head)+len(data) {
		return true
	}
	p.head, p.body, p.deaf = head, data, err != nil
	p.wrote(n)
	s.stuck = p
	return false
}

// expect returns the peer if the next frame from it is exactly this message. Its header is then consumed.
func (e *Engine) expect(from int, key uint64, fingerprint uint32, size int, patient bool) *peer {
	p := e.peers[from]
	if p == nil || p.link == nil || p.early.head != nil || p.have > 0 {
		return nil
	}
	data, err := p.link.Peek(headerSize)
	for polls := 0; len(data) == 0 && err == nil && patient && polls < sprintPolls; polls++ {
		sys.Pause()
		data, err = p.link.Peek(headerSize)
	}
	skip := padding(data)
	if len(data) < skip+headerSize {
		return nil
	}
	h, credit := decodeHeader((*[headerSize]byte)(data[skip:]))
	if h != (header{kind: frameMessage, size: uint64(size), key: key, fingerprint: fingerprint}) {
		return nil
	}
	p.link.Discard(skip + headerSize)
	p.credit += credit
	p.held += cost(size)
	p.owed += cost(size)
	return p
}

// takeNow reads a payload into dst, reduced with operand if there is one, if all of it has arrived.
func (e *Engine) takeNow(s *sprint, p *peer, dst, operand []byte, plan *plan) bool {
	for done := 0; done < len(dst); {
		var n int
		if len(operand) == 0 {
			n, _ = p.link.Read(dst[done:]) // a task will meet the error again
		} else {
			data, _ := p.link.Peek(len(dst) - done)
			n = min(len(data), len(dst)-done) &^ (plan.reduction.Size - 1)
			plan.combine(p, dst[done:done+n], operand[done:done+n], data[:n])
			p.link.Discard(n)
		}
		if n == 0 {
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

// resume gives a new task what a sprint has done of its call.
func (e *Engine) resume(t *task, s sprint) {
	if p := s.stuck; p != nil {
		a := &t.actions[s.steps]
		a.peer = p
		if a.bind(); a.sends() {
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
