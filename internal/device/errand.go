package device

import (
	"cmp"
	"unsafe"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/engine"
)

// An errand is a call on device buffers, as an [engine.Errand]. It lists the call's buffers.
type errand []Region

// Attach returns r's memory and, unless to is nil, adds r to that call's device operation.
func (r Region) Attach(to *engine.Extra) []byte {
	if to != nil {
		regions, _ := to.Errand.(errand)
		to.Errand, to.Name = append(regions, r), cmp.Or(r.Label, to.Name)
	}
	return r.memory
}

func (e errand) Check(c engine.Call) error {
	switch r := compose.RecipeOf(&c); {
	case r.From != nil || r.Into != nil:
		return engine.Invalid("layouts are for slices; on a device, make a call for each contiguous Slice, or pack the data with a kernel of your own")
	case r.Cyclic:
		return engine.Invalid("block-cyclic arrays are for slices; download the buffer first")
	}
	d, err := deviceOf(e)
	if err == nil && d == nil {
		return engine.Invalid("every buffer is a zero value, so the call has no Device; for an empty one, use Slice(0, 0) or allocate 0 elements")
	}
	return err
}

func (e errand) Claim() error { return claim(e) }

func (e errand) Release() { release(e) }

func (e errand) Begin(r *engine.Runner) func() error {
	var d *Device
	for _, region := range e {
		if region.block != nil {
			d = region.block.device
		}
	}
	w := work{Runner: r, device: d, marks: d.mark(e)}
	run := w.message
	if r.Call.Collective != 0 {
		run = d.sessionOf(r).enqueue(w)
	}
	return func() error {
		defer w.marks.drop()
		return run()
	}
}

// work is one run of a call.
type work struct {
	*engine.Runner
	device *Device
	marks  marks
}

// awaitProgram returns when the work that the program had queued on the buffers is done.
func (w work) awaitProgram() error { return w.marks.await(w) }

// bytesOf returns the memory of a value that holds no pointer.
func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
