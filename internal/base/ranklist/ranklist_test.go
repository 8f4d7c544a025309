package ranklist

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFormat(t *testing.T) {
	for want, ranks := range map[string][]int{
		"rank 3":          {3},
		"ranks 0, 1":      {0, 1},
		"ranks 0-2":       {0, 1, 2},
		"ranks 1, 4-7, 9": {1, 4, 5, 6, 7, 9},
	} {
		assert.Equal(t, want, Format(ranks))
	}
}

func TestALongListIsCutShort(t *testing.T) {
	var even []int
	for i := range 100 {
		even = append(even, 2*i)
	}
	assert.Regexp(t, `^ranks 0, 2, .*, 62 and 68 more$`, Format(even))
}
