package kernel

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

// guarded is a copy of some data at a chosen misalignment, between guard bytes.
type guarded struct {
	data, before, after []byte
}

const guardByte, guardSize = 0xa5, 64

func guard(t *rapid.T, data []byte) guarded {
	start := guardSize + rapid.IntRange(0, 31).Draw(t, "misalignment")
	end := start + len(data)
	whole := bytes.Repeat([]byte{guardByte}, end+guardSize)
	copy(whole[start:], data)
	return guarded{whole[start:end:end], whole[:start], whole[end:]}
}

func (g guarded) requireHolds(t *rapid.T, want []byte) {
	require.Equal(t, want, g.data)
	guards := slices.Concat(g.before, g.after)
	require.Equal(t, len(guards), bytes.Count(guards, []byte{guardByte}), "guard bytes were written")
}

// laneType returns the type of what r.Combine works on, and how many make an element.
func laneType(r Reduction, typ datatype.Type) (datatype.Type, int) {
	if r.Widen == nil {
		return typ, 1
	}
	return averages[typ].lane, averages[typ].lanes
}

func TestCombineMatchesTwin(t *testing.T) {
	eachReduction(t, func(t *testing.T, typ datatype.Type, fast, twin Reduction) {
		lane, lanes := laneType(twin, typ)
		rapid.Check(t, func(t *rapid.T) {
			rng, n := seeded(rapid.Uint64().Draw(t, "seed")), rapid.IntRange(0, 400/twin.Size).Draw(t, "n")
			x, y := randomElements(rng, lane, n*lanes), randomElements(rng, lane, n*lanes)
			want := make([]byte, len(x))
			twin.Combine(want, x, y)

			a, b, dst := guard(t, x), guard(t, y), guard(t, make([]byte, len(x)))
			fast.Combine(dst.data, a.data, b.data)
			dst.requireHolds(t, want)
			a.requireHolds(t, x)
			b.requireHolds(t, y)

			fast.Combine(a.data, a.data, y)
			a.requireHolds(t, want)
			fast.Combine(b.data, x, b.data)
			b.requireHolds(t, want)
		})
	})
}

// Random elements seldom pair two given edges, such as the two zeros.
func TestEveryPairOfEdgesMatchesTwin(t *testing.T) {
	eachReduction(t, func(t *testing.T, typ datatype.Type, fast, twin Reduction) {
		lane, _ := laneType(twin, typ)
		width := laneWidth(lane)
		var values [][]byte
		for _, bits := range edges[width] {
			for sign := range uint64(2) {
				values = append(values, binary.LittleEndian.AppendUint64(nil, bits|sign<<(8*width-1))[:width])
			}
		}
		var x, y []byte
		for _, value := range values {
			x, y = append(x, bytes.Repeat(value, len(values))...), append(y, slices.Concat(values...)...)
		}
		got, want := make([]byte, len(x)), make([]byte, len(x))
		fast.Combine(got, x, y)
		twin.Combine(want, x, y)
		require.Equal(t, want, got)
	})
}

func TestWidenAndNarrowMatchTwins(t *testing.T) {
	for _, typ := range datatype.All() {
		fast, twin := mustFor(t, Avg, typ), portable[codeAvg][typ]
		lane, lanes := laneType(twin, typ)
		t.Run(typ.String(), rapid.MakeCheck(func(t *rapid.T) {
			rng, n := seeded(rapid.Uint64().Draw(t, "seed")), rapid.IntRange(0, 100).Draw(t, "n")
			ranks := rapid.IntRange(1, maxRanks).Draw(t, "ranks")
			check := func(fast, twin func(dst, src []byte, ranks int), input []byte, size int) {
				want := make([]byte, n*size)
				twin(want, input, ranks)
				src, dst := guard(t, input), guard(t, make([]byte, len(want)))
				fast(dst.data, src.data, ranks)
				dst.requireHolds(t, want)
				src.requireHolds(t, input)
				if len(input) == len(want) {
					fast(src.data, src.data, ranks)
					src.requireHolds(t, want)
				}
			}
			check(fast.Widen, twin.Widen, randomElements(rng, typ, n), twin.Size)
			check(fast.Narrow, twin.Narrow, randomElements(rng, lane, n*lanes), typ.Size())
		}))
	}
}

func TestBitsIgnorePositionAndOperandOrder(t *testing.T) {
	eachReduction(t, func(t *testing.T, typ datatype.Type, fast, _ Reduction) {
		const n = 4000
		lane, lanes := laneType(fast, typ)
		x, y := randomElements(seeded(1), lane, n*lanes), randomElements(seeded(2), lane, n*lanes)
		whole, singly := make([]byte, len(x)), make([]byte, len(x))
		fast.Combine(whole, x, y)
		for at := 0; at < len(x); at += fast.Size {
			end := at + fast.Size
			fast.Combine(singly[at:end], y[at:end], x[at:end])
		}
		require.Equal(t, whole, singly)
	})
}

// Assembly runs in pieces of 256 KiB. All kernels share the code that cuts them.
func TestLongInputsMatchTwins(t *testing.T) {
	const n = 2<<16 + 45
	fast, twin := mustFor(t, Avg, datatype.Half), portable[codeAvg][datatype.Half]
	x, y := randomSlice[datatype.Float16](seeded(1), n), randomSlice[datatype.Float16](seeded(2), n)
	require.True(t, slices.Equal(meanOf(twin, x, y, x), meanOf(fast, x, y, x)))
}

func TestEvery16BitFloatMatchesTwin(t *testing.T) {
	every := make([]uint16, 1<<16)
	for i := range every {
		every[i] = uint16(i)
	}
	for _, typ := range []datatype.Type{datatype.Half, datatype.BHalf} {
		others := randomElements(seeded(1), typ, len(every))
		got, want := make([]byte, len(others)), make([]byte, len(others))
		for _, o := range []Op{Sum, Prod, Min, Max} {
			mustFor(t, o, typ).Combine(got, element.Bytes(every), others)
			portable[o.code][typ].Combine(want, element.Bytes(every), others)
			require.True(t, bytes.Equal(want, got), "%v of %v", o, typ)
		}
	}
}
