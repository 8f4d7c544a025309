package engine

import (
	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/data/span"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/sched"
)

// A step is one send, receive, copy or reduction in progress.
type step struct {
	p2p.Request
	task     *task
	step     *sched.Step // nil outside a collective
	fragment *fragment   // likewise
	needs    int32       // earlier steps that are not over
	role     role        // in an operation
	operand  []byte      // what a received message is reduced with
	partial  []byte      // the start of an element whose rest has not arrived

	// In a collective on lists:
	scattered bool     // its memory lies in several slices, so it has no Buf
	staging   *staging // of a send that has been scattered; it stays for the next
}

// minUncached is the length of a destination that will not stay in the cache anyway. Beside 32 MiB of that, the two kinds
// of store break even at about half as much.
const minUncached = 8 << 20

func (s *step) prepare(t *task, of *sched.Step) {
	s.Owner, s.task, s.step, s.Offer, s.Options, s.scattered = s, t, of, 0, p2p.Options{}, false
}

func (s *step) sends() bool {
	return s.task.call.Kind == call.Send || s.step != nil && s.step.Verb == sched.Send
}

// bind gives the step its memory, key and stamp, and returns its peer.
func (s *step) bind() (rank int) {
	t, long := s.task, len(s.task.call.Dst) >= minUncached
	if s.step == nil {
		rank = s.bindMessage()
	} else {
		rank, s.Key = s.step.Peer, s.collectiveKey()
		s.Stamp = p2p.Stamp{Fingerprint: t.signature.Of(s.step), Ordinal: t.ordinal}
		s.Exchanged = t.plan.Exchanges
		switch {
		case t.plan.Scatters():
			s.bindList()
			long = t.plan.Bytes() >= minUncached
		case s.step.Verb == sched.Send:
			s.Buf = s.fragment.At(s.step.Src)
		default:
			s.Buf, s.operand = s.fragment.At(s.step.Dst), s.fragment.At(s.step.Src)
			s.Absorbs = len(s.operand) > 0
		}
	}
	// Ordinary stores to a final part of a long destination would first read each line from memory.
	s.Uncached = long && (s.step == nil || s.step.Dst.Buf == sched.Out && len(s.step.Next) == 0)
	s.address(rank)
	return rank
}

func (s *step) collectiveKey() p2p.Key {
	return p2p.CollectiveKey(s.task.seq, s.task.round, s.fragment.Tag(s.step))
}

// address adds the receiver's context id to the key.
func (s *step) address(rank int) {
	if c := s.task.comm; s.sends() {
		s.Key = s.Key.In(c.contexts[rank])
	} else {
		s.Key = s.Key.In(c.context)
	}
}

func (s *step) start() {
	t := s.task
	if s.role != 0 {
		if s.role == receivesKey {
			s.Owner.(*neighbor).takeTurn()
		} else {
			t.operation.start(s)
		}
		return
	}
	rank := s.bind()
	if s.step == nil {
		s.startMessage(rank)
		return
	}
	switch s.step.Verb {
	case sched.Send:
		t.root.linked |= 1 << (s.step.Tag % 64)
		s.send(rank)
	case sched.Recv, sched.RecvReduce:
		s.receive(t.comm.JobRank(rank))
	case sched.Multicast:
		s.multicast()
	default:
		s.compute()
		s.Done()
	}
}

// compute runs a reduction, a copy, or a fence, which has no buffers.
func (s *step) compute() {
	switch t := s.task; {
	case s.step.Verb == sched.Combine && t.plan.Scatters():
		s.combineScattered()
	case s.step.Verb == sched.Combine:
		t.reducer.Combine(s.Buf, s.operand, s.fragment.At(s.step.Src2))
	case s.scattered:
		span.Copy(s.fragment.Span(s.step.Dst, 0), s.fragment.Span(s.step.Src, 0))
	case s.Uncached && !element.Overlap(s.Buf, s.operand):
		sys.Stream(s.Buf, s.operand)
	default:
		copy(s.Buf, s.operand)
	}
}

func (s *step) send(rank int) {
	c := s.task.comm
	if s.task.call.Phase() < call.Accepted { // the offer has been counted for those that follow it
		c.engine.tracer.Sent(c.JobRank(rank), len(s.Buf))
	}
	c.engine.endpoint.Send(c.JobRank(rank), &s.Request)
}

// multicast finishes the sends that follow it, if it can do them at once. Otherwise they go ahead by themselves.
func (s *step) multicast() {
	defer s.Done()
	t, first := s.task, s.step.Next[0] // the sends are the first steps to wait for it
	c, sends := t.comm, s.fragment.steps[first:][:s.step.Sends]
	// Fragments, and the children of some operations, use the same keys again. This must not overtake a message with its key.
	if t.root.linked>>(s.step.Tag%64)&1 != 0 && (!t.isRound() || s.fragment.Number > 0) {
		return
	}
	stamp := p2p.Stamp{Fingerprint: t.signature.Of(sends[0].step), Ordinal: t.ordinal}
	for i := range sends {
		if t.signature.Of(sends[i].step) != stamp.Fingerprint {
			return
		}
	}
	var data []byte
	x := &c.engine.executor
	for i := range sends {
		send := &sends[i]
		if !t.plan.Scatters() {
			data = s.fragment.At(send.step.Src)
		} else if x.sources = append(x.sources, s.fragment.Span(send.step.Src, 0)); i == 0 || send.step.Src != sends[i-1].step.Src {
			data = send.stage()
		}
		c.engine.endpoint.Include(c.JobRank(send.step.Peer), data)
	}
	sent := c.engine.endpoint.Multicast(c.ID, s.collectiveKey(), stamp, x.sources...)
	clear(x.sources) // they must not keep the caller's buffers alive
	x.sources = x.sources[:0]
	if sent {
		for i := range sends {
			send := &sends[i]
			c.engine.tracer.Sent(c.JobRank(send.step.Peer), len(data)) // all are equally long
			send.needs = -1                                            // so that it never counts down to zero
			send.Done()
		}
	}
}

func (s *step) receive(job int) {
	if endpoint := s.task.comm.engine.endpoint; !endpoint.Probe(job, &s.Request) {
		endpoint.Post(job, &s.Request)
	}
}

// Match implements [p2p.Owner]. A message that does not suit its receive is consumed, and nothing is written.
func (s *step) Match(v p2p.Envelope) bool {
	t := s.task
	switch {
	case s.step == nil:
		return s.matchMessage(&v)
	case s.Watch:
		t.operation.see(&v)
		return false
	case v.Fingerprint != s.Fingerprint && !t.signature.Admits(s.step, v.Fingerprint):
		t.onOtherFingerprint(s, v.Fingerprint)
	case contradicts(t.ordinal, v.Ordinal):
		t.onDisorder(s, v.Ordinal)
	case s.role == fetches:
		t.operation.fetch(s, v.Size)
		return true
	case s.scattered && v.Size != s.step.Dst.Len, !s.scattered && v.Size != len(s.Buf):
		t.onOtherLength(s, v.Size)
	default:
		return true
	}
	s.role, s.Buf, s.operand, s.Absorbs = spoilt, nil, nil, false
	return true
}

// Absorb implements [p2p.Owner]. It reduces straight out of the link's buffer, and keeps back the start of an element.
func (s *step) Absorb(offset int, data []byte) {
	if s.step.Verb == sched.Recv {
		s.scatter(offset, data)
		return
	}
	t := s.task
	r := p2p.Reduction{Operand: s.operand, Combine: t.reducer.Combine, Size: t.plan.Reduction.Size, TheirsFirst: s.step.TheirsFirst}
	if have := offset % r.Size; have > 0 {
		n := min(r.Size-have, len(data))
		s.partial = append(s.partial, data[:n]...)
		if have+n < r.Size {
			return
		}
		s.reduce(&r, offset-have, s.partial)
		offset, data = offset+n, data[n:]
	}
	whole := len(data) - len(data)%r.Size
	s.reduce(&r, offset, data[:whole])
	s.partial = append(s.partial[:0], data[whole:]...)
}

// Done implements [p2p.Owner]. It readies the steps that were waiting for this one.
func (s *step) Done() {
	t := s.task
	s.Buf, s.operand, s.Held = nil, nil, nil
	switch {
	case s.role == spoilt:
		return
	case s.role == sendsKey:
		t.onKeySent()
		return
	case s.role != 0:
		t.operation.onLetterDone(s)
		return
	case s.step != nil:
		if s.staging != nil {
			s.unstage()
		}
		for _, i := range s.step.Next {
			next := &s.fragment.steps[i]
			next.needs--
			if next.needs == 0 {
				t.comm.engine.executor.push(next)
			}
		}
		if s.fragment.left--; s.fragment.left == 0 {
			t.finish(s.fragment)
		}
		return
	case t.call.Phase() == call.Offered:
		t.call.Extra.Handoff.Direct, t.call.Extra.Handoff.Offer = s.Direct, s.Offer
	}
	t.left--
	if t.left == 0 {
		t.onStepsDone()
	}
}

// Orphaned implements [p2p.Owner], for a peer that has closed.
func (s *step) Orphaned(job int) {
	if t := s.task; t.isCollective() {
		t.failNeeding(t.comm.rankOf(job))
	} else {
		s.failClosed(t.comm.rankOf(job))
	}
}

// A reducer is the reduction of a call in progress. It guards a function of the user's.
type reducer struct {
	kernel.Reduction
	comm    *Comm
	user    kernel.Func
	guarded kernel.Func // combineGuarded, made once
}

func (r *reducer) bind(t *task) {
	r.Reduction = t.plan.Reduction
	if t.plan.Bound {
		r.Reduction, _ = t.call.Reduction() // the call has been checked
	}
	if t.call.Op.IsUser() {
		if r.guarded == nil {
			r.guarded = r.combineGuarded
		}
		r.comm, r.user, r.Combine = t.comm, r.Combine, r.guarded
	}
}

func (r *reducer) release() { r.Reduction, r.comm, r.user = kernel.Reduction{}, nil, nil }

func (r *reducer) combineGuarded(dst, a, b []byte) {
	runUserCode(r.comm, func() { r.user(dst, a, b) })
}
