package layout_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/internal/data/element"
)

const side = 128

// faces are the planes at index 1 of each axis, with the loops that one would write for them.
var faces = []struct {
	name             string
	subsizes, starts []int
	pack, unpack     func(face, grid []float64)
}{
	{
		"plane", []int{1, side, side}, []int{1, 0, 0},
		func(face, grid []float64) { copy(face, grid[side*side:2*side*side]) },
		func(face, grid []float64) { copy(grid[side*side:2*side*side], face) },
	},
	{
		"rows", []int{side, 1, side}, []int{0, 1, 0},
		func(face, grid []float64) {
			for i := range side {
				copy(face[i*side:][:side], grid[(i*side+1)*side:])
			}
		},
		func(face, grid []float64) {
			for i := range side {
				copy(grid[(i*side+1)*side:][:side], face[i*side:])
			}
		},
	},
	{
		"cells", []int{side, side, 1}, []int{0, 0, 1},
		func(face, grid []float64) {
			for i := range face {
				face[i] = grid[i*side+1]
			}
		},
		func(face, grid []float64) {
			for i, x := range face {
				grid[i*side+1] = x
			}
		},
	},
}

// BenchmarkFace times each face of a grid by layout and by hand, on the same memory.
func BenchmarkFace(b *testing.B) {
	grid, face := make([]float64, side*side*side), make([]float64, side*side)
	for i := range grid {
		grid[i] = float64(i)
	}
	packed := element.Bytes(face)
	for _, f := range faces {
		l := layout.Subarray([]int{side, side, side}, f.subsizes, f.starts, layout.Of[float64]())
		f.pack(face, grid)
		got, err := layout.Pack(nil, grid, l)
		require.NoError(b, err)
		require.Equal(b, packed, got)

		run := func(name string, once func()) {
			b.Run(f.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(packed)))
				for b.Loop() {
					once()
				}
				require.NoError(b, err)
			})
		}
		run("pack/hand", func() { f.pack(face, grid) })
		run("pack/layout", func() { _, err = layout.Pack(packed[:0], grid, l) })
		run("unpack/hand", func() { f.unpack(face, grid) })
		run("unpack/layout", func() { _, err = layout.Unpack(grid, packed, l) })
	}
}
