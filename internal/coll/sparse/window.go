package sparse

import (
	"fmt"
	"sync"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
)

// A Window is one rank's memory for others to access, and its own accesses that wait for a fence.
type Window struct {
	team   *engine.Team
	memory []byte
	elem   *element.Type
	extra  engine.Extra

	mu   sync.Mutex
	open epoch

	// Of the fence in progress.
	closing epoch
	fence   fence
}

// NewWindow returns a window over memory. Its id must be the same on all ranks.
func NewWindow(team *engine.Team, memory []byte, elem *element.Type, id uint32) *Window {
	w := &Window{team: team, memory: memory, elem: elem}
	w.extra = engine.Extra{Name: "fence", Routine: w, Salt: id, Agreed: fmt.Sprintf(", on window %08x", id)}
	return w
}

// Record adds a valid access to the next fence. It copies the operand.
func (w *Window) Record(target int, a Access, operand, result []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.open.batches) == 0 {
		w.team.Unfenced.Add(1)
	}
	w.open.record(target, a, operand, result)
}

// Fence returns the call that carries out the accesses. [Window.EndFence] must follow each run, before the next begins.
func (w *Window) Fence() engine.Call {
	return engine.Call{Collective: sched.SparseExchange, Elem: w.elem, Extra: &w.extra}
}

// EndFence lets go of the caller's buffers.
func (w *Window) EndFence() {
	w.closing.reset()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.open.batches) == 0 && cap(w.closing.batches) > 0 {
		w.open, w.closing = w.closing, w.open // so that one epoch's memory serves them all
	}
}

// Check implements [engine.Routine]. The accesses have been checked one by one.
func (*Window) Check(engine.Call, int) error { return nil }

// Begin implements [engine.Routine].
func (w *Window) Begin(p *engine.Post) engine.Run {
	w.mu.Lock()
	w.open, w.closing = w.closing, w.open
	if len(w.closing.batches) > 0 {
		w.team.Unfenced.Add(-1)
	}
	w.mu.Unlock()
	w.fence.begin(p, p.Protocol().Radix, &w.closing, w.memory, w.elem)
	return &w.fence
}
