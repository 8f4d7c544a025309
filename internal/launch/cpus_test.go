package launch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDivideCPUs(t *testing.T) {
	threaded := [][]int{{0, 4}, {1, 5}, {2, 6}, {3, 7}}
	for name, c := range map[string]struct{ cores, want [][]int }{
		"one rank takes all":       {threaded, [][]int{{0, 4, 1, 5, 2, 6, 3, 7}}},
		"siblings stay together":   {threaded, [][]int{{0, 4, 1, 5}, {2, 6, 3, 7}}},
		"no core is split":         {threaded[:3], [][]int{{0, 4}, {1, 5}}},
		"cores before siblings":    {threaded, [][]int{{0}, {1}, {2}, {3}, {4}}},
		"cores of unequal width":   {[][]int{{0}, {1, 2}, {3}}, [][]int{{1, 2}, {0, 3}}},
		"more ranks than CPUs":     {[][]int{{0}, {1}}, [][]int{nil, nil, nil}},
		"affinity is not possible": {nil, [][]int{nil}},
	} {
		assert.Equal(t, c.want, divideCPUs(c.cores, len(c.want)), name)
	}
}
