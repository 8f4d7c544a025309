package device

import (
	"cmp"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/internal/engine"
)

// A session is a device's state for one communicator. Its collectives run one at a time, in the order of their starts.
// The first makes the ranks agree on a path.
type session struct {
	opened uint64        // the number of that one
	last   chan struct{} // closed when the latest is over; guarded by the device's lock

	Agreement
	refusal error // of every call, if the ranks found no path that they would take
	arena   *arena
	fabric  fabric // for NCCL and IPC
}

func (d *Device) sessionOf(r *engine.Runner) *session {
	d.mu.Lock()
	defer d.mu.Unlock()
	s, team := d.sessions[r.Team], r.Team
	if s == nil {
		s = &session{opened: r.Seq}
		d.sessions[team], d.first = s, cmp.Or(d.first, s)
		d.holders.Go(func() { s.endWith(d, team) })
	}
	return s
}

// endWith releases what the session holds when its communicator or device closes.
func (s *session) endWith(d *Device, team *engine.Team) {
	select {
	case <-team.Done():
	case <-d.closing:
	}
	d.mu.Lock()
	last := s.last
	delete(d.sessions, team)
	d.mu.Unlock()
	if last != nil {
		<-last
	}
	s.dropFabric()
}

func (s *session) dropFabric() {
	if s.fabric != nil {
		s.fabric.close()
	}
	s.arena.close()
	s.fabric, s.arena = nil, nil
}

// enqueue gives a collective its turn, and returns its code.
func (s *session) enqueue(w work) func() error {
	manner := compose.RecipeOf(&w.Call).Manner
	w.Agree(" in device buffers", s.opened)
	w.Agree("", uint64(w.Call.Elem.Size)) // which decides the length of a staged piece
	if w.Seq == s.opened {
		w.Agree(", the first of their Device", 0)
	}
	if w.Call.Algorithm.Forced() { // which changes the path, even if it is the one that would have been chosen
		w.Agree("", 1)
	}
	if manner.SyncEntry {
		w.Agree(", all-sync on entry", 0)
	}
	if manner.SyncExit {
		w.Agree(", all-sync on exit", 0)
	}
	over := make(chan struct{})
	w.device.mu.Lock()
	before := s.last
	s.last = over
	w.device.mu.Unlock()
	return func() error {
		defer close(over)
		if before != nil {
			<-before
		}
		return s.run(w, manner)
	}
}

func (s *session) run(w work, manner compose.Manner) error {
	err := w.Err()
	if err == nil && w.Seq == s.opened {
		err = s.agree(w)
	}
	if err == nil && s.refusal != nil {
		err = w.Refuse(s.refusal)
	}
	if err == nil {
		err = w.awaitProgram()
	}
	if err == nil && manner.SyncEntry {
		err = w.Barrier()
	}
	if err == nil {
		err = s.collective(w)
	}
	if err == nil && manner.SyncExit {
		err = w.Barrier()
	}
	return err
}

func (s *session) collective(w work) error {
	c := newCollective(w)
	if s.Path == Host {
		return w.Do(c.on(c.Call.Dst, c.Call.Src, c.dst, c.src))
	}
	if err := c.agreeOnLengths(); err != nil {
		return err
	}
	fold, hasKernel := ptx.For(w.Call.Op, w.Call.Elem)
	// A forced algorithm is one of the host's, and so is the tree of a reproducible reduction.
	if s.fabric == nil || w.Call.Algorithm.Forced() || w.Call.Op != (kernel.Op{}) && !hasKernel {
		return w.device.withKit(forCollectives, w, c.staged)
	}
	return s.fabric.run(direct{collective: c, arena: s.arena, fabric: s.fabric, kernel: fold})
}
