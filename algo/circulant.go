package algo

import (
	"math/bits"

	"github.com/tutti/tutti/internal/sched"
)

// Circulant has a rank send to those at distances p/2, p/4 and so on round the ring, each rounded up. Both its
// collectives are Träff's, and take the fewest rounds and bytes for any p.
//
// Broadcast spreads k segments in k-1+lg p rounds, and a rank sends at most one in each.
// Allreduce takes 2 lg p rounds, and sends 2n(p-1)/p a rank.
var Circulant = define("circulant", sched.Methods{
	sched.AllReduce: {Write: circulantAllReduce, Split: sched.ByRank},
	sched.Broadcast: {Write: circulantBroadcast, Split: sched.BySegment},
})

func circulantAllReduce(s *sched.Builder) { circulantHalve(s, s.In, s.Size) }

// circulantHalve is given so many blocks of src, counted round the ring from this rank's. It hands on half of them,
// and on the way back gets their totals in return.
func circulantHalve(s *sched.Builder, src sched.Span, held int) {
	// each calls f for blocks first to end, in two runs if they go round the end of the buffer.
	each := func(first, end int, f func(out, src sched.Span)) {
		for first < end {
			from := s.Wrap(s.Rank + first)
			to := min(from+end-first, s.Size)
			f(s.Out.Blocks(from, to), src.Blocks(from, to))
			first += to - from
		}
	}
	keep := (held + 1) / 2
	ahead, behind := s.Wrap(s.Rank+keep), s.Wrap(s.Rank-keep)
	each(keep, held, func(_, src sched.Span) { s.Send(ahead, src) })
	each(0, held-keep, func(out, src sched.Span) { s.RecvReduce(behind, out, src) })
	each(held-keep, keep, s.Copy)
	if keep > 1 {
		circulantHalve(s, s.Out, keep)
	}
	each(0, held-keep, func(out, _ sched.Span) { s.Send(behind, out) })
	each(keep, held, func(out, _ sched.Span) { s.Recv(ahead, out) })
}

// circulantBroadcast goes in phases of lg p rounds, one for each distance. In a phase the root hands out lg p new segments.
// Every other rank gets one of those, and the rest of the last phase's.
func circulantBroadcast(s *sched.Builder) {
	distances, own, segments := newDistances(s.Size), s.Wrap(s.Rank-s.Root), turns(s, 1)
	phase := len(distances) - 1
	if phase == 0 {
		return
	}
	gets, gives := distances.arrivals(own), make([]int, phase)
	for i := range gives {
		gives[i] = distances.arrivals(s.Wrap(own + distances[i]))[i]
	}
	rounds := segments - 1 + phase
	skipped := (phase - rounds%phase) % phase // so that the last round ends a phase
	for round := skipped; round < skipped+rounds; round++ {
		i := round % phase
		first := round - i - skipped // of this phase's segments
		if to := s.Wrap(s.Rank + distances[i]); to != s.Root && first+gives[i] >= 0 {
			s.Send(to, s.Out.Part(min(first+gives[i], segments-1), segments))
		}
		if own != 0 && first+gets[i] >= 0 {
			s.Recv(s.Wrap(s.Rank-distances[i]), s.Out.Part(min(first+gets[i], segments-1), segments))
		}
	}
}

// distances are p halved again and again and rounded up, from 1 to p itself. Ranks are counted from the root.
type distances []int

func newDistances(ranks int) distances {
	d := make(distances, bits.Len(uint(ranks-1))+1)
	for i := len(d) - 1; i >= 0; i-- {
		d[i], ranks = ranks, (ranks+1)/2
	}
	return d
}

// base returns which of a phase's segments reaches a rank within that phase, as a set of one bit. It is the first step of
// the way from the root, by rising distances.
func (d distances) base(rank int) uint {
	for i := len(d) - 2; i >= 0; i-- {
		if rank == d[i] {
			return 1 << i
		} else if rank > d[i] {
			rank -= d[i]
		}
	}
	return 0
}

// bases returns the set of those of the ranks that are from nearest to farthest behind one.
func (d distances) bases(rank, nearest, farthest int) (set uint) {
	ranks := d[len(d)-1]
	for back := nearest; back <= farthest; back++ {
		set |= d.base(((rank-back)%ranks + ranks) % ranks)
	}
	return set
}

// arrivals returns the segment that a rank gets in each round of a phase, counted from the first of that phase.
// In all rounds but one that is the latest segment which it lacks, and which has had time to reach the sender.
func (d distances) arrivals(rank int) []int {
	phase := len(d) - 1
	segments, have, reach := make([]int, phase), d.base(rank), 0
	for i := range segments {
		reach += d[i]
		if d[i] <= rank && rank < d[i+1] {
			segments[i] = bits.Len(d.base(rank)) - 1
			continue
		}
		offered := (uint(1)<<phase - 1) &^ have
		if i < phase-1 {
			if offered = d.bases(rank, d[i], d[i+1]-1) &^ have; offered == 0 {
				offered = d.bases(rank, d[i+1], reach) &^ have
			}
		}
		latest := max(bits.Len(offered), 1) - 1
		segments[i], have = latest-phase, have|1<<latest
	}
	return segments
}
