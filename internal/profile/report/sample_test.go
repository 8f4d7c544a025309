package report

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The sample is from a real job, in which rank 2 slept before each of 20 steps. Every release must read it: never change it.
func TestVersion1(t *testing.T) {
	s, err := Read("testdata/version1.json")
	require.NoError(t, err)

	var calls, regions []string
	for _, c := range s.whole.callsByTime() {
		calls = append(calls, fmt.Sprintf("%s %d, %s, %s, %s %v", c.name, c.count, c.bytes.exact(), c.time.total.exact(), &c.classes, c.algorithmsByUse()))
	}
	for _, r := range s.regionsInOrder() {
		regions = append(regions, fmt.Sprintf("%s %d, %s", r.name, r.visits, r.wall.total.exact()))
	}
	assert.Equal(t, []string{
		"allreduce 84, 33,408 B, 943,142,058 ns, fully sync [doubling ring]",
		"receive 80, 655,360 B, 263,889,830 ns, async []",
		"send 80, 655,360 B, 263,889,830 ns, async []",
		"broadcast 4, 32,768 B, 224,493 ns, partly sync [binomial]",
	}, calls)
	assert.Equal(t, []string{"step 80, 1,460,318,383 ns", "step/halo 80, 528,295,779 ns"}, regions)
	assert.Equal(t, "1,892,067,399 ns", s.whole.wall.total.exact())
	assert.Equal(t, "0 184480 8352 0 160 0 176128 160 160 0 0 184480 176128 160 160 0 ", heatMaps(s.job)[0].Values)
	assert.Empty(t, s.warnings())

	text := textOf(t, s)
	for _, want := range []string{"./solve --steps 20", "node1 (4 ranks)", "2026-12-26 09:16:01", "77.8% of the time", "wait most for rank 2 (node1)"} {
		assert.Contains(t, text, want)
	}
}
