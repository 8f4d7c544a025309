package launch

import (
	"crypto/rand"
	"runtime"
	"slices"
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
		assert.Equal(t, c.want, divideCPUs(c.cores, len(c.want), func(cpus []int, n int) []int { return cpus[:n] }), name)
	}
}

func TestJobsTakeTheCPUsThatOthersLeave(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it takes abstract sockets")
	}
	scope, cores := rand.Text(), [][]int{{0, 4}, {1, 5}, {2, 6}, {3, 7}}
	start := func(ranks int) ([]int, func()) {
		claims := &cpuClaims{scope: scope}
		t.Cleanup(claims.release)
		return slices.Concat(divideCPUs(cores, ranks, claims.take)...), claims.release
	}
	first, end := start(5)
	second, _ := start(5)
	end()
	third, _ := start(5)
	assert.Equal(t, [][]int{{0, 1, 2, 3, 4}, {0, 1, 5, 6, 7}, {0, 1, 2, 3, 4}}, [][]int{first, second, third})
}
