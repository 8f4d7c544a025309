package engine

import (
	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/span"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/sched"
)

// This file has what is particular to the steps of a collective on lists. Those follow the schedule for one slice of the
// total length, so short slices share their messages. A step whose memory lies together runs like any other.
// One that is scattered takes it piece by piece.

// bindList is bind's part for the memory of such a step.
func (s *step) bindList() {
	if s.step.Verb == sched.Send {
		s.bindListSend()
		return
	}
	dst, src := s.fragment.Span(s.step.Dst, 0), s.fragment.Span(s.step.Src, 0)
	if s.scattered = dst.Scattered() || src.Scattered(); s.scattered {
		s.Buf, s.operand, s.Absorbs = nil, nil, true
	} else {
		s.Buf, s.operand = dst.Next(), src.Next()
		s.Absorbs = len(s.operand) > 0
	}
}

// A staging is the working memory of a scattered send.
type staging struct {
	buf    []byte // as long as the message, until the step is over
	gather p2p.Gather
}

func (s *step) bindListSend() {
	switch c, src := s.task.comm, s.fragment.Span(s.step.Src, 0); {
	case !src.Scattered():
		s.Buf = src.Next()
	case c.engine.endpoint.Gathers(c.JobRank(s.step.Peer), src.Len()):
		s.Buf = s.stage()
		s.staging.gather.Span, s.Gather, s.Exchanged = src, &s.staging.gather, false
	default:
		s.Buf = s.stage()
		span.Copy(span.Of(s.Buf), src)
	}
}

// stage returns working memory for the message of a send.
func (s *step) stage() []byte {
	if s.staging == nil {
		s.staging = new(staging)
	}
	if s.staging.buf == nil {
		s.staging.buf = s.task.comm.engine.executor.buffers.Get(s.step.Src.Len)
	}
	return s.staging.buf
}

func (s *step) unstage() {
	s.task.comm.engine.executor.buffers.Put(s.staging.buf)
	*s.staging = staging{}
}

func (s *step) combineScattered() {
	f, of := s.fragment, s.step
	dst, a, b := f.Span(of.Dst, 0), f.Span(of.Src, 0), f.Span(of.Src2, 0)
	for dst.Len() > 0 {
		n := min(dst.Ahead(), a.Ahead(), b.Ahead())
		s.task.reducer.Combine(dst.Take(n), a.Take(n), b.Take(n))
	}
}

// scatter stores the part of a message that starts at an offset.
func (s *step) scatter(offset int, data []byte) {
	for dst := s.fragment.Span(s.step.Dst, offset); len(data) > 0; {
		piece := dst.Take(min(dst.Ahead(), len(data)))
		if s.Uncached {
			sys.Stream(piece, data[:len(piece)])
		} else {
			copy(piece, data)
		}
		data = data[len(piece):]
	}
}

// reduce reduces the whole elements of a message that start at an offset.
func (s *step) reduce(r *p2p.Reduction, offset int, data []byte) {
	if !s.scattered {
		r.Apply(s.Buf, offset, data)
		return
	}
	for dst, own := s.fragment.Span(s.step.Dst, offset), s.fragment.Span(s.step.Src, offset); len(data) > 0; {
		n := min(dst.Ahead(), own.Ahead(), len(data))
		r.Operand = own.Take(n)
		r.Apply(dst.Take(n), 0, data[:n])
		data = data[n:]
	}
}
