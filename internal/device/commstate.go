package device

import (
	"cmp"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/internal/engine"
)

// A commState is a device's state for one communicator. Its collectives run one at a time, in the order of their starts.
// The first makes the ranks agree on a path.
type commState struct {
	firstSeq uint64        // the sequence number of that first collective
	last     chan struct{} // closed when the latest collective is over; guarded by the device's lock

	Agreement
	pathErr   error // returned by every collective, if the ranks found no path that all allow
	workspace *workspace
	fabric    fabric // for NCCL and IPC
}

func (d *Device) stateOf(r *engine.Runner) *commState {
	d.mu.Lock()
	defer d.mu.Unlock()
	s, owner := d.comms[r.Team], r.Team
	if s == nil {
		s = &commState{firstSeq: r.Seq}
		d.comms[owner], d.first = s, cmp.Or(d.first, s)
		d.cleanups.Go(func() { s.closeWith(d, owner) })
	}
	return s
}

// closeWith frees what s holds when its communicator or its device closes.
func (s *commState) closeWith(d *Device, owner *engine.Team) {
	select {
	case <-owner.Done():
	case <-d.closing:
	}
	d.mu.Lock()
	last := s.last
	delete(d.comms, owner)
	d.mu.Unlock()
	if last != nil {
		<-last
	}
	s.dropFabric()
}

func (s *commState) dropFabric() {
	if s.fabric != nil {
		s.fabric.close()
	}
	s.workspace.close()
	s.fabric, s.workspace = nil, nil
}

// enqueue puts a collective behind the earlier ones, and returns the function that runs it.
func (s *commState) enqueue(ex execution) func() error {
	manner := compose.RecipeOf(&ex.Call).Manner
	ex.Agree(" in device buffers", s.firstSeq)
	ex.Agree("", uint64(ex.Call.Elem.Size)) // it decides the length of a staged piece
	if ex.Seq == s.firstSeq {
		ex.Agree(", the first of their Device", 0)
	}
	if ex.Call.Algorithm.Forced() { // forcing changes the path, even if the algorithm is the default one
		ex.Agree("", 1)
	}
	if manner.SyncEntry {
		ex.Agree(", all-sync on entry", 0)
	}
	if manner.SyncExit {
		ex.Agree(", all-sync on exit", 0)
	}
	over := make(chan struct{})
	ex.device.mu.Lock()
	before := s.last
	s.last = over
	ex.device.mu.Unlock()
	return func() error {
		defer close(over)
		if before != nil {
			<-before
		}
		return s.run(ex, manner)
	}
}

func (s *commState) run(ex execution, manner compose.Manner) error {
	err := ex.Err()
	if err == nil && ex.Seq == s.firstSeq {
		err = s.agree(ex)
	}
	if err == nil && s.pathErr != nil {
		err = ex.Refuse(s.pathErr)
	}
	if err == nil {
		err = ex.awaitStreams()
	}
	if err == nil && manner.SyncEntry {
		err = ex.Barrier()
	}
	if err == nil {
		err = s.collective(ex)
	}
	if err == nil && manner.SyncExit {
		err = ex.Barrier()
	}
	return err
}

func (s *commState) collective(ex execution) error {
	c := newCollective(ex)
	if s.Path == Host {
		return ex.Do(c.on(c.Call.Dst, c.Call.Src, c.dst, c.src))
	}
	if err := c.agreeOnLengths(); err != nil {
		return err
	}
	fold, hasKernel := ptx.For(ex.Call.Op, ex.Call.Elem)
	// Forced algorithms and reproducible reductions exist only on the host.
	if s.fabric == nil || ex.Call.Algorithm.Forced() || ex.Call.Op != (kernel.Op{}) && !hasKernel {
		return ex.device.withStaging(forCollectives, ex, c.staged)
	}
	return s.fabric.run(direct{collective: c, workspace: s.workspace, fabric: s.fabric, kernel: fold})
}
