package sparse

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A Window is one rank's memory for others to access, and its own accesses that wait for a fence.
type Window struct {
	unfenced *atomic.Int32
	id       uint32
	agreed   string
	memory   []byte
	elem     *element.Type
	extra    call.Extra

	mu   sync.Mutex
	open epoch

	// Of the fence in progress.
	closing epoch
	fence   fence
}

// NewWindow returns a window over memory. Its id must be the same on all ranks. unfenced counts the windows that have accesses waiting.
func NewWindow(unfenced *atomic.Int32, memory []byte, elem *element.Type, id uint32) *Window {
	w := &Window{unfenced: unfenced, id: id, agreed: fmt.Sprintf(", on window %08x", id), memory: memory, elem: elem}
	w.extra = call.Extra{Name: "fence", Operation: w}
	return w
}

// Record adds a valid access to the next fence. It copies the operand.
func (w *Window) Record(target int, a Access, operand, result []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.open.batches) == 0 {
		w.unfenced.Add(1)
	}
	w.open.record(target, a, operand, result)
}

// Fence returns the call that carries out the accesses. One run of it must end before the next begins.
func (w *Window) Fence() call.Call {
	return call.Call{Collective: sched.SparseExchange, Elem: w.elem, Extra: &w.extra}
}

// Prepare implements [call.Operation]. The accesses have been checked one by one.
func (w *Window) Prepare(call.Call, call.Comm) (call.Program, error) { return w, nil }

// Outline implements [call.Program].
func (*Window) Outline() *call.Outline { return nil }

// Begin implements [call.Program].
func (w *Window) Begin(call.Call, call.Comm, uint64) (call.Run, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open, w.closing = w.closing, w.open
	if len(w.closing.batches) > 0 {
		w.unfenced.Add(-1)
	}
	return w, nil
}

// Advance implements [call.Run].
func (w *Window) Advance(t call.Task) bool {
	if w.fence.task == nil {
		t.Agree(w.agreed, w.id)
		w.fence.begin(t, t.Protocol().Radix, &w.closing, w.memory, w.elem)
	}
	return w.fence.step()
}

// End implements [call.Run]. It lets go of the caller's buffers.
func (w *Window) End() {
	w.fence = fence{}
	w.closing.reset()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.open.batches) == 0 && cap(w.closing.batches) > 0 {
		w.open, w.closing = w.closing, w.open // so that one epoch's memory serves them all
	}
}
