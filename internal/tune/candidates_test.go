package tune

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
)

func TestSameDefaultFindsTheTablesSwitchPoints(t *testing.T) {
	q := sched.Query{Collective: sched.Scan, Ranks: 4, Bytes: 48 << 10}
	assert.True(t, SameDefault(q, 64<<10))
	assert.False(t, SameDefault(q, 65<<10))
}

func TestCandidatesHaveTheParametersThatMatter(t *testing.T) {
	for q, want := range map[sched.Query]string{
		{Collective: sched.AllReduce, Ranks: 1}:                                     "[doubling]",
		{Collective: sched.Scan, Ranks: 4, Bytes: 4 << 10}:                          "[doubling ring]",
		{Collective: sched.Scan, Ranks: 4, Bytes: 1 << 20, Order: sched.FixedOrder}: "[doubling]",
		{Collective: sched.Scan, Ranks: 4, Bytes: 32 << 10}:                         "[doubling ring ring,segment=4096 ring,segment=16384]",
		{Collective: sched.Scan, Ranks: 4, Bytes: 16 << 20}:                         "[ring doubling ring,segment=262144 ring,segment=1048576]",
		{Collective: sched.Barrier, Ranks: 2}:                                       "[bruck binomial knomial flat arena twolevel]",
		{Collective: sched.Barrier, Ranks: 3}:                                       "[bruck binomial knomial flat arena twolevel bruck,radix=3]",
		{Collective: sched.Gather, Ranks: 8}:                                        "[pairwise binomial knomial flat twolevel knomial,radix=3]",
		{Collective: sched.AllToAll, Ranks: 5}:                                      "[pairwise bruck arena twolevel bruck,radix=3 bruck,radix=4]",
		{Collective: sched.Broadcast, Ranks: 3}:                                     "[binomial ring knomial flat pipelined doublebinary circulant arena twolevel]",
	} {
		found, err := Candidates(q, 64<<10)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(found), "%+v", q)
	}
}
