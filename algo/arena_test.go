package algo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/sched/verify"
)

// The other tests' segments are so short that all their reductions are long.
func TestShortArenaCallsAreRightInAnyGroups(t *testing.T) {
	caches := []func(rank int) int32{nil, func(r int) int32 { return int32(r / 6) }, func(r int) int32 { return int32(r % 2) }, func(r int) int32 { return int32(r / 2) }}
	for _, c := range []sched.Collective{sched.AllReduce, sched.Reduce, sched.Barrier} {
		write := mustChoose(t, Arena, sched.Query{Collective: c}).Write
		for _, size := range append(rankCounts(), 41, verify.MaxRanks) {
			for i, cache := range caches {
				k := verify.Case{Collective: c, Size: size, Segment: 1 << 10, InPlace: []uint64{0, ^uint64(0), 0xaaaa_aaaa_aaaa_aaaa}[(i+size)%3]}
				if c != sched.Barrier {
					k.Count, k.Stride = 2, 2
				}
				if c.Rooted() {
					k.Root = (7*i + size/2) % size
				}
				_, err := verify.Check(k, verify.Build(k, func(s *sched.Builder) { s.Cache = cache; write(s) }), sched.RankOrder)
				require.NoError(t, err, "caches %d, %+v", i, k)
			}
		}
	}
}

func TestOn128CoresFewReadsLeaveTheirCache(t *testing.T) {
	const size, perCache = 128, 8
	shape := sched.Shape{Collective: sched.AllReduce, Size: size, ElemSize: 1, Count: 1, Stride: 1, Segment: 1 << 10}
	shape.Cache = func(rank int) int32 { return int32(rank / perCache) }
	far := 0
	for shape.Rank = range size {
		writes := 0
		for _, step := range sched.Build(shape, arenaAllReduce).Steps {
			switch {
			case step.Verb == sched.Multicast:
				writes++
			case step.Verb == sched.Send && step.Peer/perCache != shape.Rank/perCache:
				far++
			}
		}
		assert.Contains(t, []int{1, 2}, writes)
	}
	assert.Equal(t, 16*15, far, "only the leaders read each other")
}
