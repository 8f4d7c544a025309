package report

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/profile"
)

const (
	// A rank that waits this fraction as long as another waits for it is only passing a delay on.
	// If that had to be all, noise would leave a little blame on each rank of a long ring, and none would reach the cause.
	relayFraction = 0.8

	// To stand out, a rank must have caused this share of all waiting, and as much as this share of the wall time.
	notableShareOfWaiting = 0.2
	notableShareOfWall    = 0.01

	settledShare = 1e-6        // of all waiting: what may still be moving at the end
	maxSteps     = 200_000_000 // bounds the work where blame circles and hardly settles
)

// blame says which ranks caused the waiting in a job.
type blame struct {
	waiting nanoseconds   // of all ranks for others
	caused  []nanoseconds // by each rank; the rest of the waiting is no rank's fault
}

// A suspect is a rank through which blame flows.
type suspect struct {
	waitsFor []wait
	waited   float64 // in all
	passes   float64 // the fraction of what arrives that goes on
	lead     float64 // how much less it waited than some rank that waited for it
	arrived  float64
	kept     float64
}

// A wait is a rank's waiting for one peer, as a share of all its waiting.
type wait struct {
	peer  int
	share float64
}

// assignBlame follows waiting back to its cause. A rank knows only its direct peers, so in a ring or a tree it
// waits for a neighbour that is itself waiting.
func assignBlame(job *profile.Job) blame {
	suspects := suspectsOf(job)
	b := blame{caused: make([]nanoseconds, job.Size)}
	for _, s := range suspects {
		b.waiting += nanoseconds(s.waited)
	}
	discountCommonWaiting(suspects)
	accuse(suspects)
	passOn(suspects, settledShare*float64(b.waiting))
	for rank, s := range suspects {
		// A rank that is late by some time costs each other rank at most that, even if it is a cycle's only way out.
		b.caused[rank] = nanoseconds(min(s.kept, s.lead*float64(job.Size-1)))
	}
	return b
}

// culprit returns the rank that caused most waiting, and whether that is enough to speak of.
func (b blame) culprit(wall nanoseconds) (rank int, standsOut bool) {
	most := slices.Max(b.caused)
	return slices.Index(b.caused, most), most > 0 && most >= notableShareOfWaiting*b.waiting && most >= notableShareOfWall*wall
}

func suspectsOf(job *profile.Job) []suspect {
	suspects := make([]suspect, job.Size)
	for _, r := range job.Ranks {
		s := &suspects[r.Rank]
		for _, p := range r.Peers {
			if p.Rank != r.Rank && p.Waited > 0 {
				s.waitsFor, s.waited = append(s.waitsFor, wait{p.Rank, float64(p.Waited)}), s.waited+float64(p.Waited)
			}
		}
		for i := range s.waitsFor {
			s.waitsFor[i].share /= s.waited
		}
	}
	return suspects
}

// discountCommonWaiting takes off the least that any rank waited: that is the price of communicating.
// Ranks that neither wait nor are waited for have no say.
func discountCommonWaiting(suspects []suspect) {
	common := math.Inf(1)
	for _, s := range suspects {
		for _, w := range s.waitsFor {
			common = min(common, s.waited, suspects[w.peer].waited)
		}
	}
	for rank := range suspects {
		suspects[rank].waited = max(suspects[rank].waited-common, 0)
	}
}

// accuse lays each rank's waiting on its direct peers, and settles how much of it each may pass on.
func accuse(suspects []suspect) {
	longest := make([]float64, len(suspects)) // that any one rank waited for each
	for _, s := range suspects {
		for _, w := range s.waitsFor {
			peer := &suspects[w.peer]
			peer.arrived += s.waited * w.share
			peer.lead = max(peer.lead, s.waited-peer.waited)
			longest[w.peer] = max(longest[w.peer], s.waited*w.share)
		}
	}
	for rank := range suspects {
		if s := &suspects[rank]; s.waited > 0 {
			s.passes = min(1, s.waited/(relayFraction*longest[rank]))
		}
	}
}

// passOn moves blame until next to none is moving.
func passOn(suspects []suspect, negligible float64) {
	order := keepersAndTheirWaiters(suspects)
	slices.Reverse(order) // from the furthest, so that one sweep carries blame all the way along a chain
	for steps, moved := 0, math.Inf(1); moved > negligible && steps < maxSteps; {
		moved = 0
		for _, rank := range order {
			s := &suspects[rank]
			onward := s.arrived * s.passes
			s.kept, s.arrived = s.kept+s.arrived-onward, 0
			for _, w := range s.waitsFor {
				suspects[w.peer].arrived += onward * w.share
			}
			moved, steps = moved+onward, steps+1+len(s.waitsFor)
		}
	}
	for rank := range suspects {
		s := &suspects[rank]
		s.kept += s.arrived * (1 - s.passes)
	}
}

// keepersAndTheirWaiters returns the ranks that keep some blame, then those that wait for them, and so on.
// Any others form cycles in which all blame is passed on for ever, and is nobody's.
func keepersAndTheirWaiters(suspects []suspect) (order []int) {
	waiters, listed := make([][]int, len(suspects)), make([]bool, len(suspects))
	for rank, s := range suspects {
		for _, w := range s.waitsFor {
			waiters[w.peer] = append(waiters[w.peer], rank)
		}
		if s.passes < 1 {
			order, listed[rank] = append(order, rank), true
		}
	}
	for i := 0; i < len(order); i++ {
		for _, rank := range waiters[order[i]] {
			if !listed[rank] {
				order, listed[rank] = append(order, rank), true
			}
		}
	}
	return order
}
