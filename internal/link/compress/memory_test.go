//go:build !race

// Under the race detector, pools drop what they are given.

package compress

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/link/linkio"
)

func TestBlocksAllocateNothingAndAnIdleLinkHoldsNoBuffer(t *testing.T) {
	for _, set := range datasets(2 * maxBlock) {
		w, head := newWire(), make([]byte, 24)
		link := Wrap(w).(*compressedLink)
		received := 0
		const runs = 20
		allocations := testing.AllocsPerRun(runs, func() {
			w.bytes, w.read = w.bytes[:0], 0
			w.allow(10) // so that the backlog is used too
			n, _ := link.Write(head, set.data)
			w.allow(math.MaxInt)
			_, _ = link.Write(head[min(n, len(head)):], set.data[max(n-len(head), 0):])
			for lent, _ := link.Peek(1); len(lent) > 0; lent, _ = link.Peek(1) {
				received += len(lent)
				link.Discard(len(lent))
			}
		})
		assert.Zero(t, allocations, set.name)
		assert.Equal(t, (runs+1)*(len(head)+len(set.data)), received, set.name)
		assert.Zero(t, [2]linkio.Buffer{link.packed, link.plain}, set.name)
		assert.NoError(t, link.Close(t.Context()))
	}
}
