package comm_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

func TestAWideSumKeepsEightOnesWhicheverRankHas256(t *testing.T) {
	for rank := range 9 {
		values := slices.Repeat([]datatype.BFloat16{datatype.NewBFloat16(1)}, 9)
		values[rank] = datatype.NewBFloat16(256)
		assert.Equal(t, datatype.NewBFloat16(264), reduceAll(t, op.Sum.Wide(), values...))
	}
}
