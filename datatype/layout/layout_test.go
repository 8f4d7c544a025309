package layout_test

import (
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
)

var (
	u8  = layout.Of[byte]()
	f64 = layout.Of[float64]()
)

type (
	point    struct{ X, Y float32 }
	tagged   struct{ Pad, Tag int16 }
	particle struct {
		Alive bool
		tagged
		At     point
		Stress [2][3]float64
		Half   [2]datatype.Float16
		None   [0]int32
		Unit   struct{}
		mass   float32
	}
	named struct {
		ID   int
		Name string
	}
)

func at(offset int, l layout.Layout) layout.Member { return layout.Member{Offset: offset, Layout: l} }

func TestBounds(t *testing.T) {
	four := layout.Contiguous(4, u8)
	T := layout.Struct(at(0, f64), at(8, u8))
	E, N := layout.Resized(four, -3, 9), layout.Resized(four, 6, -9)
	none := layout.Contiguous(0, f64)
	for name, c := range map[string]struct {
		l                   layout.Layout
		size, lower, extent int
	}{
		"contiguous(3, E)":    {layout.Contiguous(3, E), 12, -3, 27},
		"contiguous(3, N)":    {layout.Contiguous(3, N), 12, -12, 9},
		"T":                   {T, 9, 0, 16},
		"vector(2, 3, 4, T)":  {layout.Vector(2, 3, 4, T), 54, 0, 112},
		"vector(3, 1, -2, T)": {layout.Vector(3, 1, -2, T), 27, -64, 80},
		"indexed":             {layout.Indexed([]int{3, 1}, []int{4, 0}, T), 36, 0, 112},
		"indexed by byte":     {layout.IndexedBytes([]int{1, 0, 1}, []int{3, 99, 12}, f64), 16, 3, 17},
		"vector by byte":      {layout.VectorBytes(2, 1, 9, f64), 16, 0, 17},
		"sticky member":       {layout.Struct(at(0, E), at(100, f64)), 12, -3, 9},
		"empty member":        {layout.Struct(at(4, u8), at(100, none)), 1, 4, 1},
		"empty but resized":   {layout.Contiguous(3, layout.Resized(none, 1, 5)), 0, 1, 15},
		"no members":          {layout.Struct(), 0, 0, 0},
		"subarray":            {layout.Subarray([]int{4, 5}, []int{2, 3}, []int{1, 2}, f64), 48, 0, 160},
		"moved":               {T.At(-5), 9, -5, 16},
		"a billion blocks":    {layout.Vector(1e9, 1, 2, u8), 1e9, 0, 2e9 - 1},
	} {
		require.NoError(t, c.l.Err(), name)
		assert.Equal(t, []int{c.size, c.lower, c.extent}, []int{c.l.Size(), c.l.LowerBound(), c.l.Extent()}, name)
	}
}

func TestField(t *testing.T) {
	var p particle
	for path, c := range map[string]struct {
		offset, size uintptr
		element      *element.Type
	}{
		"Alive":      {0, 1, element.Of[bool]()},
		"Tag":        {unsafe.Offsetof(p.tagged) + 2, 2, element.Of[int16]()},
		"tagged.Tag": {unsafe.Offsetof(p.tagged) + 2, 2, element.Of[int16]()},
		"At":         {unsafe.Offsetof(p.At), 8, element.Of[point]()},
		"At.Y":       {unsafe.Offsetof(p.At) + 4, 4, element.Of[float32]()},
		"Stress":     {unsafe.Offsetof(p.Stress), 48, element.Of[float64]()},
		"Half":       {unsafe.Offsetof(p.Half), 4, element.Of[datatype.Float16]()},
		"None":       {0, 0, element.Of[int32]()},
		"mass":       {unsafe.Offsetof(p.mass), 4, element.Of[float32]()},
	} {
		l := layout.Field[particle](path)
		require.NoError(t, l.Err(), path)
		m := typemap.Handle(l).Map()
		from, to := m.Reach()
		assert.Equal(t, []int{int(c.offset), int(c.offset + c.size), 0, int(unsafe.Sizeof(p))},
			[]int{from, to, l.LowerBound(), l.Extent()}, path)
		assert.Same(t, c.element, m.Element(), path)
	}
}

func TestInvalidLayouts(t *testing.T) {
	const huge = math.MaxInt
	one := []int{1}
	for _, c := range []struct {
		l    layout.Layout
		want string
	}{
		{layout.Layout{}, "zero"},
		{layout.Layout{}.At(1), "At: a part is a zero Layout"},
		{layout.Contiguous(0, layout.Layout{}), "Contiguous: a part is a zero Layout"},
		{layout.Indexed(nil, nil, layout.Layout{}), "Indexed: a part is a zero Layout"},
		{layout.Struct(at(0, u8), layout.Member{}), "Struct: a part is a zero Layout"},
		{layout.Subarray(one, one, []int{0}, layout.Layout{}), "Subarray: a part is a zero Layout"},
		{layout.Of[named](), "field Name"},
		{layout.Of[any](), "pointer"},
		{layout.Of[struct{}](), "no memory"},
		{layout.Field[named]("ID"), "field Name"},
		{layout.Field[*point]("X"), "pointer"},
		{layout.Field[int]("X"), "not a struct"},
		{layout.Field[particle]("At.X.Y"), "not a struct"},
		{layout.Field[particle]("At.Z"), `no field "Z"`},
		{layout.Field[particle](""), `no field ""`},
		{layout.Field[particle]("Unit"), "no memory"},
		{layout.Contiguous(-1, u8), "count is -1"},
		{layout.Vector(-1, 1, 1, u8), "count is -1"},
		{layout.VectorBytes(1, -1, 1, u8), "blockLen is -1"},
		{layout.Indexed(one, nil, u8), "1 blockLens and 0 offsets"},
		{layout.IndexedBytes([]int{-2}, one, u8), "blockLens[0] is -2"},
		{layout.Subarray(nil, nil, nil, u8), "at least one axis"},
		{layout.Subarray(one, one, nil, u8), "0 starts"},
		{layout.Subarray(one, one, one, u8), "axis 0"},
		{layout.Subarray(one, one, []int{-1}, u8), "axis 0"},
		{layout.Subarray(one, []int{huge}, []int{huge}, u8), "axis 0"},
		{layout.Subarray([]int{huge, 2}, []int{1, 1}, []int{0, 0}, u8), "Subarray: a size or an offset overflows"},
		{layout.Contiguous(huge, f64), "Contiguous: a size or an offset overflows"},
		{layout.Vector(huge, 2, 0, u8), "overflows"},
		{layout.Vector(2, 1, huge, f64), "overflows"},
		{layout.VectorBytes(2, 1, math.MinInt, u8), "overflows"},
		{layout.Indexed(one, []int{huge / 4}, f64), "overflows"},
		{layout.Struct(at(-huge, u8), at(huge-1, u8)), "overflows"},
		{layout.Struct(at(0, f64), at(huge-1, u8)), "overflows"},
		{layout.Struct(at(0, layout.Contiguous(huge, u8)), at(0, u8)), "overflows"},
		{layout.Resized(u8, huge, 1), "overflows"},
		{u8.At(huge), "overflows"},
	} {
		require.ErrorContains(t, c.l.Err(), c.want)
		assert.Equal(t, []int{0, 0, 0}, []int{c.l.Size(), c.l.LowerBound(), c.l.Extent()}, c.want)

		outer := layout.Resized(layout.Struct(at(1, layout.Vector(0, 0, 1, c.l))), 0, 1).At(1)
		require.ErrorContains(t, outer.Err(), c.want)
		_, err := layout.Pack(nil, one, c.l)
		require.ErrorIs(t, err, c.l.Err())
		_, err = layout.Unpack(one, nil, c.l)
		require.ErrorIs(t, err, c.l.Err())
	}
}

func TestConstructorsKeepNoSlice(t *testing.T) {
	lens, offsets, members := []int{1, 2}, []int{3, 0}, []layout.Member{at(1, u8), at(0, u8)}
	l := layout.Struct(at(0, layout.Indexed(lens, offsets, u8)), at(0, layout.Struct(members...)))
	clear(lens)
	clear(offsets)
	clear(members)
	packed, err := layout.Pack(nil, []byte("abcd"), l)
	require.NoError(t, err)
	assert.Equal(t, "dabba", string(packed))
}
