package device

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/cuda"
)

// A turn is one rank's lock on something that a collective needs on all its ranks at once.
type turn struct {
	held chan struct{}
	// order places it among all the turns that it may be taken with.
	order int64
}

func newTurn(order int64) *turn { return &turn{held: make(chan struct{}, 1), order: order} }

// gpuTurns holds a *turn for each GPU's UUID, which all Devices on that GPU share.
var gpuTurns sync.Map

// turnOn returns the turn to use NCCL on a GPU. Two communicators deadlock if one GPU runs NCCL's kernel for the first
// while another runs that for the second. The order depends on no communicator, so all of them agree on it.
func turnOn(gpu cuda.GPU) *turn {
	uuid := gpu.About().UUID
	hash := sha256.Sum256(fmt.Appendln(nil, uuid, thisProcess()))
	t, _ := gpuTurns.LoadOrStore(uuid, newTurn(int64(binary.BigEndian.Uint64(hash[:])>>2)))
	return t.(*turn)
}

// during is a collective that runs f when every rank has its turn.
func (t *turn) during(ex *execution, f func() error) error {
	if err := t.take(ex); err != nil {
		return err
	}
	defer func() { <-t.held }()
	return f()
}

// take holds no turn while a rank has yet to arrive, since that one may first need the turn for another collective.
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
		missing := []int64{t.order}
		if held {
			missing[0] = none
		}
		err = ex.allReduce(kernel.Min, missing)
		switch {
		case err != nil:
			giveBack()
			return err
		case missing[0] == none:
			return nil
		case missing[0] < t.order:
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
