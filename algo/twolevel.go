package algo

import (
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

// TwoLevel works within each host first, and sends between hosts only what must cross. Hosts may have any numbers
// of ranks, in any order. On H hosts, a long allreduce sends 2n(H-1) between them in all, and broadcast, reduce,
// allgather and reduce-scatter send n(H-1). Alltoall, gather and scatter join a host's blocks into fewer messages.
//
// Allreduce and reduce keep rank order if each host has consecutive ranks.
var TwoLevel = define("twolevel", sched.Methods{
	sched.AllReduce:     {Write: twoLevelAllReduce, Split: sched.ByRank, Order: sched.RankOrder, Grouped: true},
	sched.Reduce:        {Write: twoLevelReduce, Split: sched.BySegment, Order: sched.RankOrder, Grouped: true},
	sched.Broadcast:     {Write: twoLevelBroadcast, Split: sched.BySegment},
	sched.AllGather:     {Write: byBlockLength(leadersAllGather, lanesAllGather), Uneven: true},
	sched.ReduceScatter: {Write: byBlockLength(leadersReduceScatter, lanesReduceScatter), Uneven: true, Relays: true},
	sched.AllToAll:      {Write: twoLevelAllToAll},
	sched.Barrier:       {Write: twoLevelBarrier},
	sched.Gather:        {Write: twoLevelGather},
	sched.Scatter:       {Write: twoLevelScatter},
})

// levels is a rank's place among the hosts.
//
// Short calls cross between hosts through one leader on each. Long ones share that work among lanes: lane i is the
// i-th rank of every host, so there are as many as the smallest host has ranks.
type levels struct {
	host   int            // this rank's
	root   int            // the root's host, or 0
	leader int            // among the ranks of this host: the root if it is here, or else the first
	within *sched.Builder // the ranks of this host
	across *sched.Builder // the leaders, or this rank's lane; nil if it is not one of them
}

// withLeaders returns the levels of a call that crosses through leaders.
func withLeaders(s *sched.Builder) levels {
	l, leaders := newLevels(s), lane(s, 0)
	if s.Collective.Rooted() {
		l.root = s.Placement.Host(s.Root)
		leaders[l.root] = s.Root
	}
	l.leader = slices.Index(s.Placement.Ranks(l.host), leaders[l.host])
	if l.within.Rank == l.leader {
		l.across = s.Among(leaders)
	}
	return l
}

// withLanes returns the levels of a call that crosses through lanes.
func withLanes(s *sched.Builder) levels {
	l := newLevels(s)
	if l.within.Rank < s.Placement.Fewest() {
		l.across = s.Among(lane(s, l.within.Rank))
	}
	return l
}

func newLevels(s *sched.Builder) levels {
	host := s.Placement.Host(s.Rank)
	within := s.Among(s.Placement.Ranks(host))
	within.OneHost = true
	return levels{host: host, within: within}
}

// lane returns the i-th rank of every host.
func lane(s *sched.Builder, i int) []int {
	ranks := make([]int, s.Placement.Hosts())
	for host := range ranks {
		ranks[host] = s.Placement.Ranks(host)[i]
	}
	return ranks
}

// treeAt returns this rank's place in the one tree of f, hung from root.
func treeAt(s *sched.Builder, f forest, root int) tree {
	return f(s.Call(sched.Reduce, root, s.Out, s.In))[0]
}

// byBlockLength picks short for a call whose blocks are too short to be worth a message each.
func byBlockLength(short, long func(*sched.Builder)) func(*sched.Builder) {
	return func(s *sched.Builder) {
		if !s.Uneven && s.Count <= s.Segment/16 {
			short(s)
		} else {
			long(s)
		}
	}
}
