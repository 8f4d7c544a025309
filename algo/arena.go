package algo

import (
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

// Arena is for ranks that share memory. Each writes its data once, to memory that all the others read, and they take it
// from there in one step. Reductions add up the ranks in order: a short one whole, and a long one a slice on each rank.
// Beyond 16 ranks, barriers and short reductions first collect in groups of neighbours.
//
// Where ranks share no memory, or a rank's arena is full, the same messages go by their links.
var Arena = define("arena", sched.Methods{
	sched.AllReduce:     {Write: arenaAllReduce, Split: sched.ByRank, Order: sched.RankOrder},
	sched.Reduce:        {Write: arenaReduce, Split: sched.ByRank, Order: sched.RankOrder},
	sched.Broadcast:     {Write: arenaBroadcast},
	sched.AllGather:     {Write: func(s *sched.Builder) { directAllGather(s, multicastToEach) }, Uneven: true},
	sched.ReduceScatter: {Write: func(s *sched.Builder) { arenaReduceScatter(s, s.Out) }, Order: sched.RankOrder},
	sched.AllToAll:      {Write: func(s *sched.Builder) { directAllToAll(s, multicastToEach) }},
	sched.Barrier:       {Write: arenaBarrier},
})

const (
	// Reads grow as the square of the ranks that all read each other, so more than maxPeers form groups of up to maxGroup.
	maxPeers, maxGroup = 16, 8
	// A reduction is short if all that a rank reads is at most this share of a segment.
	shortShare = 16
)

func isShort(s *sched.Builder) bool { return s.Count*min(s.Size, maxPeers) <= s.Segment/shortShare }

func arenaAllReduce(s *sched.Builder) {
	if !isShort(s) {
		directAllReduce(arenaReduceScatter, multicastToEach)(s)
		return
	}
	h := newHierarchy(s)
	own := h.up(s, s.Out)
	if h.parent == noParent {
		s.Multicast(without(h.top, s.Rank), same(own))
		sum := s.Out
		if own == sum { // it is still being sent
			sum = s.Scratch(s.Count)
		}
		foldInOrder(s, h.top, sum, own)
		s.Copy(s.Out, sum)
	}
	h.down(s)
}

func arenaReduce(s *sched.Builder) {
	sum := rootedSum(s)
	if !isShort(s) {
		arenaReduceScatter(s, sum.Block(s.Rank))
		if s.Rank == s.Root {
			recvFromEach(s, sum)
		} else {
			s.Multicast([]int{s.Root}, same(sum.Block(s.Rank)))
		}
		return
	}
	h := newHierarchy(s)
	own := h.up(s, sum)
	if s.Rank == s.Root {
		foldInOrder(s, h.top, sum, own)
	} else if h.parent == noParent {
		s.Multicast([]int{s.Root}, same(own))
	}
}

func arenaBarrier(s *sched.Builder) {
	h := newHierarchy(s)
	for _, group := range h.led {
		for _, member := range group[1:] {
			s.Recv(member, s.Out)
		}
		s.Fence()
	}
	if h.parent == noParent {
		peers := without(h.top, s.Rank)
		s.Multicast(peers, same(s.Out))
		for _, peer := range peers {
			s.Recv(peer, s.Out)
		}
	} else {
		s.Multicast([]int{h.parent}, same(s.Out))
		s.Recv(h.parent, s.Out)
	}
	if len(h.led) > 0 {
		s.Fence()
		h.spread(s)
	}
}

// arenaBroadcast keeps the root of a long call one fragment ahead of the slowest rank, so that its arena does not fill.
func arenaBroadcast(s *sched.Builder) {
	none, long := s.Scratch(0), s.Count > s.Segment/2
	if s.Rank != s.Root {
		if long {
			s.Send(s.Root, none)
		}
		s.Recv(s.Root, s.Out)
		return
	}
	multicastToEach(s, same(s.Out))
	if long {
		recvFromEach(s, none)
	}
}

// arenaReduceScatter leaves in result the reduction of every rank's block for this one.
func arenaReduceScatter(s *sched.Builder, result sched.Span) {
	multicastToEach(s, s.In.Block)
	foldInOrder(s, everyRank(s), result, s.In.Block(s.Rank))
}

// foldInOrder combines the operands of some ranks from left to right, so that all that do so get the same bits.
// This rank's is own, if it is among them.
func foldInOrder(s *sched.Builder, ranks []int, result, own sched.Span) {
	sum, at := result, slices.Index(ranks, s.Rank)
	switch at {
	case 0:
		sum, ranks = own, ranks[1:]
	case 1:
		s.RecvReduce(ranks[0], result, own)
		ranks = ranks[2:]
	default:
		if at > 0 && own == result {
			sum = s.Scratch(result.Len())
		}
		s.Recv(ranks[0], sum)
		ranks = ranks[1:]
	}
	for _, rank := range ranks {
		switch {
		case rank == s.Rank:
			s.Reduce(result, sum, own)
			sum = result
		case rank < s.Rank && at > 0:
			s.RecvReduceAfter(rank, sum, sum)
		default:
			s.RecvReduceAfter(rank, result, sum)
			sum = result
		}
	}
	s.Copy(result, sum)
}

// A hierarchy is a rank's place among groups, and groups of their leaders. A group is a run of ranks, led by its first.
type hierarchy struct {
	led    [][]int // the groups that it leads, the lowest first
	parent int     // the leader of the next, or noParent if it is in top
	top    []int   // the ranks that are left
}

func newHierarchy(s *sched.Builder) hierarchy {
	h := hierarchy{parent: noParent, top: everyRank(s)}
	for cache := s.Cache; len(h.top) > maxPeers; cache = nil {
		var leaders []int
		for rest := h.top; len(rest) > 0; {
			n := 1
			for n < min(len(rest), maxGroup) && (cache == nil || cache(rest[n]) == cache(rest[0])) {
				n++
			}
			group := rest[:n]
			if group[0] == s.Rank && n > 1 {
				h.led = append(h.led, group)
			} else if slices.Contains(group[1:], s.Rank) {
				h.parent = group[0]
			}
			leaders, rest = append(leaders, group[0]), rest[n:]
		}
		h.top = leaders
	}
	return h
}

// up adds up the groups that a rank leads, passes that to its parent if it has one, and returns where it is.
func (h hierarchy) up(s *sched.Builder, sum sched.Span) (own sched.Span) {
	own = s.In
	for _, group := range h.led {
		foldInOrder(s, group, sum, own)
		own = sum
	}
	if h.parent != noParent {
		s.Multicast([]int{h.parent}, same(own))
	}
	return own
}

// down brings the result from the top to all ranks.
func (h hierarchy) down(s *sched.Builder) {
	if h.parent != noParent {
		s.Recv(h.parent, s.Out)
	}
	h.spread(s)
}

func (h hierarchy) spread(s *sched.Builder) {
	for _, group := range slices.Backward(h.led) {
		s.Multicast(group[1:], same(s.Out))
	}
}

func multicastToEach(s *sched.Builder, meantFor func(rank int) sched.Span) {
	s.Multicast(others(s), meantFor)
}

func everyRank(s *sched.Builder) []int {
	ranks := make([]int, s.Size)
	for rank := range ranks {
		ranks[rank] = rank
	}
	return ranks
}

// others starts with the next rank, so that no rank is everybody's first.
func others(s *sched.Builder) []int {
	ranks := everyRank(s)
	return slices.Concat(ranks[s.Rank+1:], ranks[:s.Rank])
}

func without(ranks []int, rank int) []int {
	return slices.DeleteFunc(slices.Clone(ranks), func(r int) bool { return r == rank })
}

// same gives every rank the same data.
func same(data sched.Span) func(rank int) sched.Span { return func(int) sched.Span { return data } }
