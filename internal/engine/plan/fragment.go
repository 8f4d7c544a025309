package plan

import (
	"unsafe"

	"github.com/tutti/tutti/internal/data/span"

	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/sched"
)

// Buffers is the memory that a schedule's regions refer to.
type Buffers [sched.Scratch + 1][]byte

// At returns the memory of a region.
func (b *Buffers) At(r sched.Region) []byte { return b[r.Buf][r.Off : r.Off+r.Len] }

// Scratch is working memory that grows to the most that has been asked of it.
type Scratch []byte

// Reserve returns n bytes of it.
func (m *Scratch) Reserve(n int) []byte {
	if len(*m) < n {
		*m = make([]byte, n)
	}
	return (*m)[:n]
}

// A Fragment is one stretch of a collective's buffers. After Start, run the schedule on the memory that At gives,
// and call Finish. It keeps its working memory for the next.
type Fragment struct {
	Scratch   Scratch
	Number    int // within its call
	plan      *Plan
	call      *call.Call
	reduction *kernel.Reduction
	group     *call.Group
	count     int
	from, to  int // the elements of each block that it covers
	buffers   Buffers
	parts     [sched.Scratch + 1][][]byte // instead of buffers, if the call is uneven
}

// Start begins the fragment with a number of a call whose reduction is r, and returns its schedule.
func (f *Fragment) Start(p *Plan, c *call.Call, r *kernel.Reduction, g *call.Group, number int) *sched.Schedule {
	f.plan, f.call, f.reduction, f.group, f.count, f.Number = p, c, r, g, p.count, number
	// Of the uneven calls only a reduction goes in fragments: the others need no working memory, and may not know the longest part.
	if p.Uneven && p.Collective.Reduces() {
		f.count = longest(c.SharedParts()) / p.elemSize
	} else if p.Uneven {
		f.count = 0
	}
	f.from, f.to = number*p.perFragment, min((number+1)*p.perFragment, f.count)
	schedule := p.full
	if f.to == f.count {
		schedule = p.last
	}
	switch {
	case p.Uneven:
		f.cutParts(schedule.Scratch)
	case p.widens:
		f.widen(schedule.Scratch)
	default:
		skip := f.from * p.elemSize
		f.buffers[sched.In] = f.call.Src[min(skip, len(f.call.Src)):]
		f.buffers[sched.Out] = f.call.Dst[min(skip, len(f.call.Dst)):]
		f.buffers[sched.Scratch] = f.Scratch.Reserve(schedule.Scratch)
	}
	if len(schedule.Steps) == 0 {
		f.to = f.count // one rank, and nothing to move: no fragment has anything to do
	}
	return schedule
}

// At returns the memory of a region of the schedule, unless the plan [Plan.Scatters].
func (f *Fragment) At(r sched.Region) []byte {
	if f.plan.Uneven && r.Len > 0 {
		return f.parts[r.Buf][r.Off]
	}
	return f.buffers.At(r)
}

// Span is At for a plan that scatters. It skips the region's first bytes.
func (f *Fragment) Span(r sched.Region, skip int) span.Span {
	if r.Buf == sched.Scratch {
		return span.Of(f.buffers.At(r)[skip:])
	}
	parts := f.call.Extra.DstParts
	if r.Buf == sched.In {
		parts = f.call.Extra.SrcParts
	}
	return f.call.Extra.List.Span(parts, f.from*f.plan.elemSize+r.Off+skip, r.Len-skip)
}

// Finish stores the fragment's result.
func (f *Fragment) Finish() {
	switch p := f.plan; {
	case !p.widens || !f.call.Writes(f.group.Rank):
	case p.Listed:
		f.convert(f.call.Extra.DstParts, f.buffers[sched.Out], func(narrow, wide []byte) { f.reduction.Narrow(narrow, wide, f.group.Size) })
	default:
		f.reduction.Narrow(f.clip(f.call.Dst), f.buffers[sched.Out], f.group.Size)
	}
}

// convert pairs each piece of what the fragment covers of a list with its place in widened memory.
func (f *Fragment) convert(parts [][]byte, memory []byte, convert func(narrow, wide []byte)) {
	size := f.plan.elemSize
	for rest := f.call.Extra.List.Span(parts, f.from*size, (f.to-f.from)*size); rest.Len() > 0; {
		narrow := rest.Next()
		n := len(narrow) / size * f.plan.Reduction.Size
		convert(narrow, memory[:n])
		memory = memory[n:]
	}
}

// IsLast reports whether the fragment is the last of its call.
func (f *Fragment) IsLast() bool { return f.to == f.count }

// Tag returns the tag of a step's message, which tells it from those of the other fragments that may be under way.
func (f *Fragment) Tag(step *sched.Step) uint32 {
	return (step.Tag + uint32(f.Number)*tagsPerFragment) & p2p.MaxStepTag
}

// Release lets go of the caller's buffers, and returns how many bytes of its own it keeps.
func (f *Fragment) Release() (bytes int) {
	f.plan, f.group, f.buffers, f.to = nil, nil, Buffers{}, 0
	for _, parts := range &f.parts {
		clear(parts[:cap(parts)])
		bytes += cap(parts) * int(unsafe.Sizeof(parts))
	}
	return bytes + len(f.Scratch)
}

// clip returns what the fragment covers of one of the caller's blocks.
func (f *Fragment) clip(block []byte) []byte {
	size := f.plan.elemSize
	return block[min(f.from*size, len(block)):min(f.to*size, len(block))]
}

// widen converts the fragment's input, and points the schedule at the result.
func (f *Fragment) widen(scratch int) {
	p := f.plan
	blocks, _ := p.Collective.Blocks(f.group.Size)
	block := (f.to - f.from) * p.Reduction.Size
	memory := f.Scratch.Reserve((blocks+1)*block + scratch)
	in := memory[block:][:blocks*block]
	f.buffers = Buffers{sched.In: in, sched.Out: memory[:block], sched.Scratch: memory[block+len(in):]}
	if p.Listed {
		f.convert(f.call.Extra.SrcParts, in, func(narrow, wide []byte) { f.reduction.Widen(wide, narrow, f.group.Size) })
		return
	}
	for i := range blocks {
		f.reduction.Widen(in[i*block:][:block], f.clip(f.call.Src[i*p.count*p.elemSize:]), f.group.Size)
	}
}

// cutParts points an uneven schedule at the fragment of every part.
func (f *Fragment) cutParts(scratchParts int) {
	c, p := f.call, f.plan
	in, out, scratch := f.parts[sched.In][:0], f.parts[sched.Out][:0], f.parts[sched.Scratch][:0]
	if partedDst, partedSrc := c.Parted(); partedDst && partedSrc {
		in, out = append(in, c.Extra.SrcParts...), append(out, c.Extra.DstParts...)
	} else if partedDst {
		in, out = append(in, c.Src), append(out, c.Extra.DstParts...)
	} else {
		in, out = append(in, c.Extra.SrcParts...), append(out, c.Dst)
	}
	// Scratch parts are as long as the input's, or in a reduction that relays nothing as its output.
	wide := func(part []byte) int { return len(part) / p.elemSize * p.Reduction.Size }
	scratchLen := func(i int) int { return len(in[i]) }
	bytes := 0
	if c.Collective.Reduces() {
		out[0] = f.clip(out[0])
		outLen := wide(out[0])
		scratchLen = func(int) int { return outLen }
		if p.relays {
			scratchLen = func(i int) int { return wide(in[i]) }
		}
		for i := range in {
			in[i] = f.clip(in[i])
			if p.widens {
				bytes += wide(in[i])
			}
		}
		if p.widens {
			bytes += outLen
		}
	}
	for i := range scratchParts {
		bytes += scratchLen(i)
	}
	memory := f.Scratch.Reserve(bytes)
	take := func(n int) (part []byte) {
		part, memory = memory[:n], memory[n:]
		return part
	}
	for i := range scratchParts {
		scratch = append(scratch, take(scratchLen(i)))
	}
	if p.widens {
		for i, narrow := range in {
			in[i] = take(wide(narrow))
			f.reduction.Widen(in[i], narrow, f.group.Size)
		}
		out[0] = take(wide(out[0]))
		f.buffers[sched.Out] = out[0]
	}
	f.parts = [...][][]byte{sched.In: in, sched.Out: out, sched.Scratch: scratch}
}
