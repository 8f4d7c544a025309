package engine

import (
	"slices"
	"unsafe"

	"github.com/tutti/tutti/internal/engine/plan"
)

// A fragment is one schedule of a collective in progress.
type fragment struct {
	plan.Fragment
	steps []step
	left  int // that are not over
}

// A window is the fragments of a collective that are under way. Between hosts there are several, so that one's messages fill
// the line while another waits for an answer. Ranks need not agree on how many: each starts them in order, and a message's key
// says which it is of.
type window struct {
	fragments []*fragment // those under way, oldest first, and then spare ones
	running   int
	started   int
	exhausted bool // the last has been started
}

// next returns the fragment that is to be started next.
func (w *window) next() *fragment {
	if w.running == len(w.fragments) {
		w.fragments = append(w.fragments, new(fragment))
	}
	return w.fragments[w.running]
}

// fill starts as many fragments as should be under way. The fast path has taken so many steps of the first.
func (t *task) fill(taken int) {
	w, x := &t.window, &t.comm.engine.executor
	most := t.plan.Window(t.comm.engine.endpoint.InFlight())
	for ; !w.exhausted && w.running < most && (w.running == 0 || w.started-w.fragments[0].Number < plan.MaxWindow); taken = 0 {
		f := w.next()
		schedule := f.Start(t.plan, &t.call, &t.reducer.Reduction, &t.comm.Group, w.started)
		w.running, w.started, w.exhausted = w.running+1, w.started+1, f.IsLast()
		f.steps, f.left = slices.Grow(f.steps[:0], len(schedule.Steps))[:len(schedule.Steps)], len(schedule.Steps)
		for i := range f.steps {
			s := &f.steps[i]
			s.prepare(t, &schedule.Steps[i])
			s.fragment, s.needs, s.Pipelined = f, s.step.Needs, w.started > 1
			if i < taken {
				s.needs = -1 // so that it never counts down to zero
			} else if s.needs == 0 {
				x.push(s)
			}
		}
		if f.left == 0 {
			t.finish(f)
			return // the task may be over, and in use again
		}
	}
}

// finish is called when the steps of a fragment are over.
func (t *task) finish(f *fragment) {
	w := &t.window
	f.Finish()
	i := slices.Index(w.fragments, f)
	w.running--
	copy(w.fragments[i:], w.fragments[i+1:w.running+1])
	w.fragments[w.running] = f
	if !w.exhausted {
		t.fill(0)
	} else if w.running == 0 {
		t.onStepsDone()
	}
}

// position changes whenever a step ends.
func (w *window) position() int {
	position := w.started << 20
	for _, f := range w.fragments[:w.running] {
		position += f.left
	}
	return position
}

// release lets go of the caller's buffers, and returns how many bytes of its own the window keeps.
func (w *window) release() (bytes int) {
	w.running, w.started, w.exhausted = 0, 0, false
	for _, f := range w.fragments {
		bytes += int(unsafe.Sizeof(*f)) + cap(f.steps)*int(unsafe.Sizeof(step{})) + f.Release()
	}
	return bytes
}
