package device

import (
	"cmp"
	"fmt"
	"hash/crc32"

	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/internal/engine/call"
)

// A commState is a device's state for one communicator. Its collectives run one at a time, in the order of their starts.
// The first makes the ranks agree on a path.
type commState struct {
	begun    bool          // a collective has been queued, and not refused; guarded by the engine's lock
	firstSeq uint64        // the sequence number of that first collective
	last     chan struct{} // closed when the latest collective is over; guarded by the device's lock

	Agreement
	pathErr   error // returned by every collective, if the ranks found no path that all allow
	workspace *workspace
	fabric    fabric // for NCCL and IPC
}

// enqueue puts a collective behind the earlier ones of its communicator.
func (d *Device) enqueue(ex *execution) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.comms[ex.Group]
	if s == nil {
		s = new(commState)
		d.comms[ex.Group], d.first = s, cmp.Or(d.first, s)
		owner := ex.comm
		d.cleanups.Go(func() { s.closeWith(d, owner) })
	}
	if !s.begun {
		s.begun, s.firstSeq = true, ex.seq
	}
	ex.state, ex.previous, s.last = s, s.last, ex.finished
}

// closeWith frees what s holds when its communicator or its device closes.
func (s *commState) closeWith(d *Device, owner call.Comm) {
	select {
	case <-owner.Done():
	case <-d.closing:
	}
	d.mu.Lock()
	last := s.last
	delete(d.comms, owner.Group())
	d.mu.Unlock()
	if last != nil {
		<-last
	}
	s.dropFabric()
}

func (s *commState) dropFabric() {
	if s.fabric != nil {
		s.fabric.close()
	} else {
		s.workspace.close()
	}
	s.fabric, s.workspace = nil, nil
}

// terms returns what the ranks must agree on beyond a collective's arguments, as text and as a number.
func (s *commState) terms(ex *execution) (text string, salt uint32) {
	text = " in device buffers"
	if ex.seq == s.firstSeq {
		text += ", the first of their Device"
	}
	// The element's size decides the length of a staged piece. Forcing changes the path, even if the algorithm is the default one.
	return text, crc32.ChecksumIEEE(fmt.Appendln(nil, s.firstSeq, ex.Call.Elem.Size, ex.Call.Algorithm.Forced()))
}

func (s *commState) run(ex *execution) error {
	defer ex.finish()
	err := ex.awaitPrevious()
	if err == nil && ex.seq == s.firstSeq {
		err = s.agree(ex)
	}
	if err == nil && s.pathErr != nil {
		err = ex.Refuse(s.pathErr)
	}
	if err == nil {
		err = ex.awaitStreams()
	}
	if err == nil {
		err = s.dispatch(ex)
	}
	return err
}

// dispatch runs a collective on the path that suits it.
func (s *commState) dispatch(ex *execution) error {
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
	return s.fabric.run(&direct{collective: c, commState: s, kernel: fold})
}
