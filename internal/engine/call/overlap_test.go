package call

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
)

func TestCallsThatArePlainlyApartNeverClash(t *testing.T) {
	random, memory, apart := rand.New(rand.NewPCG(1, 2)), make([]byte, 256), 0
	for range 5000 {
		var x Overlaps
		calls := make([]Call, 2+random.IntN(7))
		dst, src := 16+8*random.IntN(6), 16+8*random.IntN(6)
		for i := range calls {
			n := random.IntN(5)
			calls[i] = Call{Collective: sched.AllReduce, Dst: memory[dst:][:n], Src: memory[src:][:n]}
			x.Extents = AppendUses(x.Extents, &calls[i], 0, i)
			dst, src = dst+n-random.IntN(12)/11, src+n-random.IntN(12)/11
		}
		if PlainlyApart(calls) {
			apart += min(len(calls)/5, 1)
			for a, b := range x.Clashes {
				require.Failf(t, "a clash was missed", "calls %d and %d", a.Owner, b.Owner)
			}
		}
	}
	assert.Greater(t, apart, 100, "long groups took the shortcut")
}
