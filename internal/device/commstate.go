package device

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/internal/engine/call"
)

// A commState is a device's state for one communicator's collectives with no key, or for those with one. They run one at a time,
// and the first makes the ranks agree on a path. Those with no key run in the order of their starts, and the others take turns.
type commState struct {
	unfinished sync.WaitGroup

	// These are for collectives with no key.
	begun    bool          // one has been queued, and not refused; guarded by the engine's lock
	firstSeq uint64        // the sequence number of that first one
	last     chan struct{} // closed when the latest is over; guarded by the device's lock

	// These are for keyed collectives.
	turn *turn
	mark int64 // what all ranks call this state, once one has had the turn

	Agreement
	pathErr   error // returned by every collective, if the ranks found no path that all allow
	workspace *workspace
	fabric    fabric // for NCCL and IPC
}

type stateKey struct {
	group *call.Group
	keyed bool
}

// enqueue gives a collective its state and, unless it has a key, puts it behind the earlier ones.
func (d *Device) enqueue(ex *execution) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := stateKey{ex.Group, ex.Call.Keyed()}
	s := d.comms[key]
	if s == nil {
		s = new(commState)
		if key.keyed {
			s.turn = newTurn(int64(ex.Rank))
		}
		d.comms[key] = s
		owner := ex.comm
		d.cleanups.Go(func() { s.closeWith(d, owner, key) })
	}
	ex.state = s
	s.unfinished.Add(1)
	if key.keyed {
		return
	}
	if !s.begun {
		s.begun, s.firstSeq = true, ex.seq
	}
	ex.previous, s.last = s.last, ex.finished
}

// closeWith frees what s holds when its communicator or its device closes.
func (s *commState) closeWith(d *Device, owner call.Comm, key stateKey) {
	select {
	case <-owner.Done():
	case <-d.closing:
	}
	d.mu.Lock()
	delete(d.comms, key)
	d.mu.Unlock()
	s.unfinished.Wait()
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
	if s.begun && ex.seq == s.firstSeq {
		text += ", the first of their Device"
	}
	// The element's size decides the length of a staged piece. Forcing changes the path, even if the algorithm is the default one.
	return text, crc32.ChecksumIEEE(fmt.Appendln(nil, s.firstSeq, ex.Call.Elem.Size, ex.Call.Algorithm.Forced()))
}

func (s *commState) run(ex *execution) error {
	defer ex.finish()
	if s.turn != nil {
		return s.runKeyed(ex)
	}
	err := ex.awaitPrevious()
	if err == nil && ex.seq == s.firstSeq {
		err = s.agree(ex)
	}
	if err == nil && s.pathErr == nil {
		err = ex.awaitStreams()
	}
	if err != nil {
		return err
	}
	return s.runAgreed(ex)
}

// runKeyed waits for the streams before it takes the turn, so that a buffer which is not ready holds up no other key.
func (s *commState) runKeyed(ex *execution) error {
	if err := ex.awaitStreams(); err != nil {
		return err
	}
	return s.turn.during(ex, func() error {
		marks := [...]int64{s.mark, -s.mark, 1 + rand.Int64N(math.MaxInt64)}
		if err := ex.allReduce(kernel.Max, marks[:]); err != nil {
			return err
		}
		if marks[0] != -marks[1] {
			return fmt.Errorf("%w: the ranks have not all used their Device for the same keyed collectives; use one Device for all", call.ErrMismatch)
		}
		if s.mark == 0 {
			if err := s.agree(ex); err != nil {
				return err
			}
			s.mark = marks[2]
		}
		return s.runAgreed(ex)
	})
}

func (s *commState) runAgreed(ex *execution) error {
	switch list := ex.Call.List(); {
	case s.pathErr != nil:
		return ex.Refuse(s.pathErr)
	case list == nil:
		return s.dispatch(newCollective(ex, ex.Call))
	case s.Path == Host:
		plain := ex.Call
		plain.Extra = &call.Extra{List: list, DstParts: plain.Extra.DstParts, SrcParts: plain.Extra.SrcParts}
		return ex.Do(plain)
	}
	return ex.device.withStaging(forCollectives, ex, func(sb *stagingBuffers) error { return s.runList(ex, sb) })
}

// dispatch runs a collective on the path that suits it.
func (s *commState) dispatch(c *collective) error {
	if s.Path == Host {
		return c.Do(c.on(c.Call.Dst, c.Call.Src, c.dst, c.src))
	}
	if err := c.agreeOnLengths(); err != nil {
		return err
	}
	fold, hasKernel := ptx.For(c.Call.Op, c.Call.Elem)
	// Forced algorithms and reproducible reductions exist only on the host.
	if s.fabric == nil || c.Call.Algorithm.Forced() || c.Call.Op != (kernel.Op{}) && !hasKernel {
		return c.device.withStaging(forCollectives, c, c.staged)
	}
	return s.fabric.run(&direct{collective: c, commState: s, kernel: fold})
}
