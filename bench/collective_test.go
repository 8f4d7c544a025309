package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnevenBlocks(t *testing.T) {
	lengths := func(name string, rank, length int) (got []int) {
		s, end := shape{collective: collectiveNamed(name), blocks: 4, length: length}, 0
		for i := range s.blocks {
			from, to := s.block(rank, i)
			assert.Equal(t, end, from)
			got, end = append(got, to-from), to
		}
		assert.Equal(t, length, end)
		return got
	}
	assert.Equal(t, []int{25, 51, 77, 103}, lengths("gatherv", 2, 256))
	assert.Equal(t, []int{0, 0, 1, 1}, lengths("scatterv", 0, 2))
	assert.Equal(t, []int{10, 20, 30, 40}, lengths("alltoallv", 0, 100))
	assert.Equal(t, []int{40, 10, 20, 30}, lengths("alltoallv", 3, 100))
}
