package device

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// Two communicators deadlock if one GPU runs NCCL's kernel for the first while another runs that for the second.
// So a communicator uses NCCL only while each of its ranks has the turn on its GPU.

// A turn is a lock on this process's use of NCCL on one GPU.
type turn struct {
	held chan struct{}
	// order places it among the turns of all processes. It depends on no communicator, so all of them agree.
	order int64
}

// turns holds a *turn for each GPU's UUID, which all Devices on that GPU share.
var turns sync.Map

func turnOf(uuid [16]byte) *turn {
	hash := sha256.Sum256(fmt.Appendln(nil, uuid, thisProcess()))
	t, _ := turns.LoadOrStore(uuid, &turn{held: make(chan struct{}, 1), order: int64(binary.BigEndian.Uint64(hash[:]) >> 2)})
	return t.(*turn)
}

// during is a collective that runs f when every rank has its turn. Nothing in f may make a synchronizing call.
func (t *turn) during(ex *execution, f func() error) error {
	if err := t.take(ex); err != nil {
		return err
	}
	defer func() { <-t.held }()
	driverGate.enterNCCL()
	defer driverGate.leaveNCCL()
	return f()
}

// take holds no turn while a rank has yet to arrive, since that one may first need the turn for another communicator.
// All ranks then try at once. If any fails, the first in order waits for its turn, and those behind it give theirs back
// until it has that. Whoever waits thus holds only earlier turns, and so there is no cycle.
func (t *turn) take(ex *execution) (err error) {
	const none = math.MaxInt64
	held := false
	giveBack := func() {
		if held {
			<-t.held
			held = false
		}
	}
	for err = ex.Barrier(); err == nil; err = ex.Barrier() {
		if !held {
			select {
			case t.held <- struct{}{}:
				held = true
			default:
			}
		}
		missing := t.order
		if held {
			missing = none
		}
		err = ex.Do(call.Call{Collective: sched.AllReduce, Op: kernel.Min, Elem: element.Of[int64](), Dst: bytesOf(&missing), Src: bytesOf(&missing)})
		switch {
		case err != nil:
			giveBack()
			return err
		case missing == none:
			return nil
		case missing < t.order:
			giveBack()
		case !held:
			select {
			case t.held <- struct{}{}:
				held = true
			case <-ex.Done():
			}
		}
	}
	giveBack()
	return err
}
