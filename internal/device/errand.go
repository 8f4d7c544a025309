package device

import (
	"unsafe"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/engine"
)

// An errand is the device's part in a call: its buffers, and how to run it.
type errand []Region

// Attach makes c a call on device buffers. One that c has in parts is given so, and the others as one region or none.
func Attach(c *engine.Call, dst, src []Region) {
	extra := c.Extras()
	c.Extra = &extra
	side := func(regions []Region, parted bool) (whole []byte, parts [][]byte) {
		for _, r := range regions {
			parts = append(parts, r.memory)
			if r.Label != "" {
				extra.Name = r.Label
			}
		}
		if parted || parts == nil {
			return nil, parts
		}
		return parts[0], nil
	}
	partedDst, partedSrc := c.Parted()
	c.Dst, extra.DstParts = side(dst, partedDst)
	c.Src, extra.SrcParts = side(src, partedSrc)
	extra.Errand = errand(append(dst[:len(dst):len(dst)], src...))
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
