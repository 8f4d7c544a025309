package compress

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/link/linkio"
)

func TestEveryWriteMayOfferOtherBytes(t *testing.T) {
	r, sets, w := rand.New(rand.NewPCG(1, 2)), datasets(3*maxBlock), newWire()
	some := func() []byte {
		data := sets[r.IntN(len(sets))].data[r.IntN(64):]
		return slices.Clone(data[:min(len(data), r.IntN(1<<r.IntN(20)))])
	}
	link := Wrap(w).(*compressedLink)
	var want []byte
	for range 2000 {
		w.allow(r.IntN(1 << r.IntN(18)))
		head, body := some(), some()
		n, err := link.Write(head, body)
		require.NoError(t, err)
		want = append(want, slices.Concat(head, body)[:n]...)
		clear(head)
		clear(body)
	}
	w.allow(math.MaxInt)
	require.NoError(t, link.Close(t.Context()))
	got, err := decode(w.bytes)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
	assert.Less(t, len(w.bytes), len(want)*3/4)
}

func TestAFullLinkHoldsOneBlockOrNoNoise(t *testing.T) {
	for held, data := range map[int][]byte{maxBlock: make([]byte, 4*maxBlock), 0: noise(4 * maxBlock)} {
		link, taken := Wrap(new(wire)), 0
		for range 3 {
			n, err := link.Write(nil, data)
			require.NoError(t, err)
			taken += n
		}
		assert.Equal(t, held, taken)
		linkio.Drop(link)
	}
}
