package kernel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

var (
	portable = portableTable()
	allOps   = []Op{Sum, Prod, Min, Max, Avg}
)

// eachReduction runs f as a subtest for every valid operation and type.
func eachReduction(t *testing.T, f func(t *testing.T, typ datatype.Type, fast, twin Reduction)) {
	for _, o := range append([]Op{And, Or, Xor}, allOps...) {
		for _, typ := range datatype.All() {
			if twin := portable[o.code][typ]; twin.Combine != nil {
				t.Run(o.String()+"/"+typ.String(), func(t *testing.T) { f(t, typ, mustFor(t, o, typ), twin) })
			}
		}
	}
}

func mustFor(tb testing.TB, o Op, typ datatype.Type) Reduction {
	tb.Helper()
	r, err := For(o, typ)
	require.NoError(tb, err)
	return r
}

// edges holds, by lane width, the magnitudes at which integers and floats
// change behaviour: zero, subnormals, one, the largest, infinity, and NaNs.
var edges = map[int][]uint64{
	1: {0, 1, 2, 0x7f},
	2: {0, 1, 0x7f, 0x80, 0x3ff, 0x400, 0x3c00, 0x3f80, 0x7bff, 0x7c00, 0x7c01, 0x7e00, 0x7f7f, 0x7f80, 0x7f81, 0x7fff},
	4: {0, 1, 0x7fffff, 0x800000, 0x3f800000, 0x3f808000, 0x477fe000, 0x477ff000, 0x7f7fffff, 0x7f800000, 0x7f800001, 0x7fc00000, 0x7fffffff},
	8: {0, 1, 1<<32 - 1, 1 << 32, 1<<52 - 1, 1 << 52, 0x3ff << 52, 0x7ff<<52 - 1, 0x7ff << 52, 0x7ff<<52 + 1, 0x7ff8 << 48, math.MaxInt64},
}

func laneWidth(typ datatype.Type) int {
	if typ == datatype.Complex64 || typ == datatype.Complex128 {
		return typ.Size() / 2
	}
	return typ.Size()
}

// randomElements returns n elements that mix edge cases, arbitrary bits, and
// floats near one, whose sums and products round.
func randomElements(rng *rand.Rand, typ datatype.Type, n int) []byte {
	width, data := laneWidth(typ), make([]byte, n*typ.Size())
	for at := 0; at < len(data); at += width {
		bits, top := rng.Uint64(), 8*width-1
		switch rng.IntN(3) {
		case 0:
			bits = edges[width][rng.IntN(len(edges[width]))] | rng.Uint64N(2)<<top
		case 1:
			bits = bits&^(0x7f<<(top-7)) | 0x3f<<(top-7)
		}
		var lane [8]byte
		binary.LittleEndian.PutUint64(lane[:], bits)
		copy(data[at:at+width], lane[:])
	}
	return data
}

func randomSlice[T datatype.Number](rng *rand.Rand, n int) []T {
	s := make([]T, n)
	copy(element.Bytes(s), randomElements(rng, datatype.Of[T](), n))
	return s
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }
