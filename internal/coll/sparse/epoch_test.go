package sparse

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/data/kernel"
)

func TestAnEpochKeepsOnlyTheMemoryThatItUsed(t *testing.T) {
	const targets, large = 8, 1 << 20
	var e epoch
	for round := range targets {
		for target := range targets {
			operand := []byte{0}
			if target == round {
				operand = make([]byte, large)
			}
			e.record(target, Access{Update: kernel.Overwrite, Bytes: len(operand)}, operand, nil)
		}
		e.reset()
	}
	kept := 0
	for _, b := range e.batches[:targets] {
		kept += cap(b.accesses)
	}
	assert.InDelta(t, large, kept, large/2)
}
