package device

import (
	"cmp"
	"unsafe"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/engine"
)

// An operation is a call on device buffers, as an [engine.Errand]. It lists the call's buffers.
type operation []Region

// Attach returns r's memory and, unless to is nil, adds r to that call's device operation.
func (r Region) Attach(to *engine.Extra) []byte {
	if to != nil {
		regions, _ := to.Errand.(operation)
		regions = append(regions, r)
		to.Errand, to.Name = regions, cmp.Or(r.Label, to.Name)
	}
	return r.memory
}

func (o operation) Check(c engine.Call) error {
	switch r := compose.RecipeOf(&c); {
	case r.From != nil || r.Into != nil:
		return engine.Invalid("layouts are for slices; on a device, make a call for each contiguous Slice, or pack the data with a kernel of your own")
	case r.Cyclic:
		return engine.Invalid("block-cyclic arrays are for slices; download the buffer first")
	}
	d, err := deviceOf(o)
	if err == nil && d == nil {
		return engine.Invalid("every buffer is a zero value, so the call has no Device; for an empty one, use Slice(0, 0) or allocate 0 elements")
	}
	return err
}

func (o operation) Claim() error { return retain(o) }

func (o operation) Release() { release(o) }

func (o operation) Begin(r *engine.Runner) func() error {
	var d *Device
	for _, region := range o {
		if region.block != nil {
			d = region.block.device
		}
	}
	ex := execution{Runner: r, device: d, events: d.recordEvents(o)}
	run := ex.message
	if r.Call.Collective != 0 {
		run = d.stateOf(r).enqueue(ex)
	}
	return func() error {
		defer ex.events.destroy()
		return run()
	}
}

// An execution is one run of an operation.
type execution struct {
	*engine.Runner
	device *Device
	events streamEvents
}

// awaitStreams returns when the work that the program had queued on the buffers is done.
func (ex execution) awaitStreams() error { return ex.events.await(ex) }

// bytesOf returns the memory of a value that holds no pointer.
func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
