package comm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/comm"
)

func TestLocalRanksCountTheMembersOnEachHost(t *testing.T) {
	places := func(comms []*comm.Comm) (all [][2]int) {
		for _, c := range comms {
			all = append(all, [2]int{c.LocalRank(), c.LocalSize()})
		}
		return all
	}
	ctx, world, _ := onHosts(t, []int32{0, 1, 0, 3, 1, 0})
	assert.Equal(t, [][2]int{{0, 3}, {0, 2}, {1, 3}, {0, 1}, {1, 2}, {2, 3}}, places(world))
	assert.Equal(t, [][2]int{{0, 3}, {0, 2}, {0, 1}, {1, 3}, {1, 2}, {2, 3}}, places(reversedAll(ctx, t, world)))
	halves := deriveAll(t, world, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(ctx, c.Rank()/3, 0) })
	assert.Equal(t, [][2]int{{0, 2}, {0, 1}, {1, 2}, {0, 1}, {0, 1}, {0, 1}}, places(halves))
	assert.Equal(t, [][2]int{{comm.NoRank, 0}}, places([]*comm.Comm{nil}))
}
