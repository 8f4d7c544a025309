package layout_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype/layout"
)

func TestPackAppendsAndUnpackReturnsTheRest(t *testing.T) {
	backwards := layout.Vector(3, 1, -2, u8).At(4)
	packed, err := layout.Pack([]byte(">"), []byte("abcde"), backwards)
	require.NoError(t, err)
	assert.Equal(t, ">eca", string(packed))

	buf := []byte(".....")
	rest, err := layout.Unpack(buf, []byte("123456"), backwards)
	require.NoError(t, err)
	assert.Equal(t, "3.2.1", string(buf))
	assert.Equal(t, "456", string(rest))
}

func TestEmptyLayoutNeedsNoBuffer(t *testing.T) {
	empty := layout.Contiguous(0, f64).At(100)
	packed, err := layout.Pack[float64](nil, nil, empty)
	require.NoError(t, err)
	assert.Empty(t, packed)
	_, err = layout.Unpack[float64](nil, nil, empty)
	require.NoError(t, err)
}

func TestRefusalsChangeNothing(t *testing.T) {
	buf, packed := []byte("abcd.")[:4], []byte("123")
	for want, l := range map[string]layout.Layout{
		"before the buffer":    u8.At(-1),
		"a buffer of 5 bytes":  layout.Vector(2, 1, 4, u8),
		"twice":                layout.Vector(2, 1, 0, u8),
		"needs 4 packed bytes": layout.Contiguous(4, u8),
	} {
		rest, err := layout.Unpack(buf, packed, l)
		require.ErrorContains(t, err, want)
		assert.Equal(t, "123", string(rest))
		assert.Equal(t, "abcd.", string(buf[:5]))
	}
	for want, l := range map[string]layout.Layout{
		"before the buffer":     u8.At(-1),
		"a buffer of 5 bytes":   layout.Vector(2, 1, 4, u8),
		"do not fit in a slice": layout.Vector(math.MaxInt, 1, 0, u8),
	} {
		got, err := layout.Pack(packed[:1], buf, l)
		require.ErrorContains(t, err, want)
		assert.Equal(t, "1", string(got))
		assert.Equal(t, "123", string(packed))
	}

	_, err := layout.Pack(nil, []named{{}}, u8)
	require.ErrorContains(t, err, "field Name")
	_, err = layout.Unpack([]named{{}}, packed, u8)
	require.ErrorContains(t, err, "field Name")
}

func TestPackingDoesNotAllocate(t *testing.T) {
	buf := make([]particle, 100)
	l := layout.Contiguous(len(buf), layout.Struct(at(0, layout.Field[particle]("At")), at(0, layout.Field[particle]("Alive"))))
	packed := make([]byte, l.Size())
	var packErr, unpackErr error
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		_, packErr = layout.Pack(packed[:0], buf, l)
		_, unpackErr = layout.Unpack(buf, packed, l)
	}))
	require.NoError(t, packErr)
	require.NoError(t, unpackErr)
}
