package typemap

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
)

// A model is a type map written out in full, as the MPI standard defines it.
type model struct {
	entries []entry
	marks   []bounds // one for each leaf, or padded or resized part
}

type entry struct {
	offset  int
	element *element.Type
}

func (m *model) place(part model, offset int) {
	for _, e := range part.entries {
		m.entries = append(m.entries, entry{e.offset + offset, e.element})
	}
	for _, b := range part.marks {
		m.marks = append(m.marks, bounds{b.lower + offset, b.upper + offset, b.sticky})
	}
}

func (m *model) placeBlock(part model, offset, count int) {
	extent := part.extent()
	for i := range count {
		m.place(part, offset+i*extent)
	}
}

func (m model) bounds() bounds {
	sticky := slices.ContainsFunc(m.marks, func(b bounds) bool { return b.sticky })
	var lowers, uppers []int
	for _, b := range m.marks {
		if b.sticky == sticky {
			lowers, uppers = append(lowers, b.lower), append(uppers, b.upper)
		}
	}
	if lowers == nil {
		return bounds{}
	}
	return bounds{slices.Min(lowers), slices.Max(uppers), sticky}
}

func (m model) extent() int {
	b := m.bounds()
	return b.upper - b.lower
}

func (m *model) pad() {
	b := m.bounds()
	if b.sticky || len(m.entries) == 0 {
		return
	}
	for slices.ContainsFunc(m.entries, func(e entry) bool { return (b.upper-b.lower)%e.element.Align != 0 }) {
		b.upper++
	}
	m.marks = []bounds{b}
}

// bytes returns the offset of each packed byte.
func (m model) bytes() (offsets []int) {
	for _, e := range m.entries {
		for i := range e.element.Size {
			offsets = append(offsets, e.offset+i)
		}
	}
	return offsets
}

// A sample is a map, its model, and how it was made.
type sample struct {
	*Map
	model model
	text  string
}

type generator struct{ *rand.Rand }

var leaves = []*element.Type{
	element.Byte, element.Byte, element.Of[int16](), element.Of[float32](), element.Of[float64](),
	element.Of[complex128](), element.Of[[3]byte](),
}

func (g generator) between(low, high int) int { return low + g.IntN(high-low+1) }

// count is seldom zero, which would leave little to test.
func (g generator) count() int {
	if g.IntN(25) == 0 {
		return 0
	}
	return g.between(1, 4)
}

func (g generator) sample(depth int) sample {
	if depth == 0 {
		t := leaves[g.IntN(len(leaves))]
		return sample{Of(t), model{[]entry{{0, t}}, []bounds{{upper: t.Size}}}, t.Name}
	}
	of := g.sample(depth - 1)
	kinds := []func(sample) sample{g.contiguous, g.vector, g.vector, g.indexed, g.structure, g.structure, g.subarray, g.resized}
	return kinds[g.IntN(len(kinds))](of)
}

func (g generator) contiguous(of sample) (s sample) {
	count := g.count()
	if len(of.model.entries) < 4 && g.IntN(4) == 0 {
		count = g.between(batch-1, 2*batch+1)
	}
	s.Map, s.text = Contiguous(count, of.Map), fmt.Sprintf("Contiguous(%d, %s)", count, of.text)
	s.model.placeBlock(of.model, 0, count)
	return s
}

func (g generator) vector(of sample) (s sample) {
	count, blockLen, stride := g.count(), g.count(), g.between(-8, 8)
	if g.IntN(2) == 0 {
		s.Map, stride = Vector(count, blockLen, stride, of.Map), stride*of.model.extent()
	} else {
		stride = g.between(-70, 70)
		s.Map = VectorBytes(count, blockLen, stride, of.Map)
	}
	s.text = fmt.Sprintf("VectorBytes(%d, %d, %d, %s)", count, blockLen, stride, of.text)
	for i := range count {
		s.model.placeBlock(of.model, i*stride, blockLen)
	}
	return s
}

func (g generator) indexed(of sample) (s sample) {
	n := g.count()
	if len(of.model.entries) < 4 {
		n *= g.between(1, 4)
	}
	lens, offsets := make([]int, n), make([]int, n)
	for i := range n {
		lens[i], offsets[i] = g.IntN(3), g.between(-4*n, 8*n)
	}
	construct, name, unit := IndexedBytes, "IndexedBytes", 1
	if g.IntN(2) == 0 {
		construct, name, unit = Indexed, "Indexed", of.model.extent()
	}
	s.Map, s.text = construct(lens, offsets, of.Map), fmt.Sprintf("%s(%v, %v, %s)", name, lens, offsets, of.text)
	for i := range n {
		s.model.placeBlock(of.model, offsets[i]*unit, lens[i])
	}
	return s
}

func (g generator) structure(of sample) (s sample) {
	s.text = "Struct("
	s.Map = Struct(g.count(), func(int) (int, *Map) {
		member, offset := of, g.between(-20, 60)
		if g.IntN(3) == 0 {
			member = g.sample(g.IntN(2))
		}
		s.model.place(member.model, offset)
		s.text += fmt.Sprintf("{%d, %s}", offset, member.text)
		return offset, member.Map
	})
	s.text += ")"
	s.model.pad()
	return s
}

func (g generator) subarray(of sample) (s sample) {
	var sizes, subsizes, starts []int
	cells, all := []int{0}, 1
	for range g.between(1, 3) {
		subsize, start := min(g.count(), 2), g.IntN(2)
		size := start + subsize + g.IntN(2)
		sizes, subsizes, starts = append(sizes, size), append(subsizes, subsize), append(starts, start)
		var next []int
		for _, cell := range cells {
			for i := range subsize {
				next = append(next, cell*size+start+i)
			}
		}
		cells, all = next, all*size
	}
	extent := of.model.extent()
	for _, cell := range cells {
		s.model.place(of.model, cell*extent)
	}
	s.model.marks = []bounds{{0, all * extent, true}}
	s.Map, s.text = Subarray(sizes, subsizes, starts, of.Map), fmt.Sprintf("Subarray(%v, %v, %v, %s)", sizes, subsizes, starts, of.text)
	return s
}

func (g generator) resized(of sample) sample {
	lower, extent := g.between(-8, 8), g.between(-20, 40)
	return sample{
		Resized(of.Map, lower, extent),
		model{of.model.entries, []bounds{{lower, lower + extent, true}}},
		fmt.Sprintf("Resized(%s, %d, %d)", of.text, lower, extent),
	}
}
