package compress

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ratioOf checks that data survives the link, and returns by how much it shrank.
func ratioOf(t *testing.T, data []byte) float64 {
	t.Helper()
	stream := encode(t, data)
	got, err := decode(stream)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got), "the data changed")
	return float64(len(data)) / float64(len(stream))
}

func TestRatiosHoldAtEveryAlignment(t *testing.T) {
	for _, set := range datasets(4 * maxBlock) {
		for skip := range maxWidth {
			assert.GreaterOrEqual(t, ratioOf(t, set.data[skip:]), set.ratio, "%s from byte %d", set.name, skip)
		}
	}
}

func TestPartialSumsOfFourHostsShrink(t *testing.T) {
	for e, ratio := range map[*element]float64{&float32s: 3.9, &float64s: 3.9, &bfloat16s: 4.2, &int32s: 3.35, &int64s: 3.5} {
		var ring []byte
		for _, summed := range []float64{1, 2, 3, 4, 4, 4} {
			ring = append(ring, e.scattered(2*maxBlock, 1-math.Pow(0.9, summed))...)
		}
		assert.GreaterOrEqual(t, ratioOf(t, ring), ratio, e.name)
	}
}

func TestOddFloatsKeepTheirBits(t *testing.T) {
	for _, e := range []element{float32s, float64s, bfloat16s} {
		sign := uint64(1) << (8*e.width - 1)
		e.draw = func(r *rand.Rand) uint64 {
			const minusZero, subnormal, nan = 0, 1, 2
			return [...]uint64{minusZero: sign, subnormal: 1, nan: r.Uint64() | (sign - sign>>11)}[r.IntN(3)]
		}
		assert.Greater(t, ratioOf(t, e.scattered(maxBlock, 0.1)), 5.0, e.name)
	}
}

func TestAnyShapeIsLossless(t *testing.T) {
	c := newCoder()
	for _, size := range []int{minBlock, minBlock + 1, 5003, maxBlock - 1, maxBlock} {
		for _, data := range [][]byte{make([]byte, size), bytes.Repeat([]byte{0x80}, size), text(size), float32s.scattered(size, 0.3)} {
			for width := 1; width <= maxWidth; width *= 2 {
				for lead := range width {
					got := bytes.Repeat([]byte{0xff}, size)
					require.NoError(t, c.unpack(got, addChecksum(c.packSparse(data, shape{width, lead}))))
					require.True(t, bytes.Equal(data, got), "%d bytes in words of %d after %d", size, width, lead)
				}
			}
		}
	}
}

func TestEveryBitOfAWordMarksIt(t *testing.T) {
	for width := 1; width <= maxWidth; width *= 2 {
		for bit := range 64 * width * 8 {
			group := make([]byte, 64*width)
			group[bit/8] = 1 << (bit % 8)
			require.Equal(t, uint64(1)<<(bit/8/width), lanesOf[width].mark(group))
		}
	}
}

func TestS2CannotStateALongerLength(t *testing.T) {
	packed := addChecksum(binary.AppendUvarint(appendPrefix(nil, minBlock, methodS2), 1<<30))
	assert.ErrorIs(t, newCoder().unpack(make([]byte, minBlock), packed), errMalformed)
}

// FuzzUnpack gives its input a valid checksum, to get past that check.
func FuzzUnpack(f *testing.F) {
	c := newCoder()
	for _, set := range datasets(8 << 10) {
		f.Add(slices.Clone(new(policy).smallest(c, set.data)))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		if len(packed) <= blockPrefix {
			t.Skip()
		}
		packed = addChecksum(slices.Clone(packed))
		size := plainSize(packed)
		zeros, ones := make([]byte, size+64), bytes.Repeat([]byte{0xff}, size+64)
		zerosErr, onesErr := c.unpack(zeros[:size], packed), c.unpack(ones[:size], packed)
		require.Equal(t, zerosErr == nil, onesErr == nil)
		require.Equal(t, make([]byte, 64), zeros[size:], "it wrote past the block")
		require.True(t, zerosErr != nil || bytes.Equal(zeros[:size], ones[:size]), "it left old bytes in the block")
	})
}

func FuzzRoundTrip(f *testing.F) {
	for _, set := range datasets(2 * minBlock) {
		f.Add(set.data, uint8(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, copies uint8) {
		data = bytes.Repeat(data, int(copies%64))
		stream := encode(t, data)
		got, err := decode(stream)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, got))
		require.LessOrEqual(t, len(stream), len(data)+headerSize*(1+len(data)/maxBlock))
	})
}
