package report

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/profile"
)

const (
	// A rank that waits this fraction as long as another waits for it is only passing a delay on.
	// If the fraction were 1, noise would leave a little blame on each rank of a long ring, and none would reach the cause.
	relayFraction = 0.8

	// To stand out, a rank must have caused this share of all waiting, and as much as this share of the wall time.
	notableShareOfWaiting = 0.2
	notableShareOfWall    = 0.01

	settledShare = 1e-6        // the propagation stops when less than this share of all waiting moves in a sweep
	maxSteps     = 200_000_000 // bounds the work where blame goes round a cycle and hardly settles
)

// blame says which ranks caused the waiting in a job.
type blame struct {
	waiting nanoseconds   // of all ranks for others
	caused  []nanoseconds // by each rank; the rest of the waiting is no rank's fault
}

// A node is a rank in the graph of who waits for whom. Blame flows along the graph's edges.
type node struct {
	waitsFor []wait
	waited   float64 // for all its peers
	passes   float64 // the fraction of the blame that it passes on to them
	lead     float64 // the most by which it waited less than a rank that waited for it
	arrived  float64 // blame that is not yet kept or passed on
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
	nodes := waitGraph(job)
	b := blame{caused: make([]nanoseconds, job.Size)}
	for _, n := range nodes {
		b.waiting += nanoseconds(n.waited)
	}
	discountCommonWaiting(nodes)
	blamePeers(nodes)
	propagate(nodes, settledShare*float64(b.waiting))
	for rank, n := range nodes {
		// A rank that is late by some time costs each other rank at most that time, even if all the blame of a cycle ends on it.
		b.caused[rank] = nanoseconds(min(n.kept, n.lead*float64(job.Size-1)))
	}
	return b
}

// culprit returns the rank that caused most waiting, and whether that is enough to report.
func (b blame) culprit(wall nanoseconds) (rank int, standsOut bool) {
	most := slices.Max(b.caused)
	return slices.Index(b.caused, most), most > 0 && most >= notableShareOfWaiting*b.waiting && most >= notableShareOfWall*wall
}

func waitGraph(job *profile.Job) []node {
	nodes := make([]node, job.Size)
	for _, r := range job.Ranks {
		n := &nodes[r.Rank]
		for _, p := range r.Peers {
			if p.Rank != r.Rank && p.Waited > 0 {
				n.waitsFor, n.waited = append(n.waitsFor, wait{p.Rank, float64(p.Waited)}), n.waited+float64(p.Waited)
			}
		}
		for i := range n.waitsFor {
			n.waitsFor[i].share /= n.waited
		}
	}
	return nodes
}

// discountCommonWaiting takes off the least that any rank waited: communication itself takes that long.
// Ranks that neither wait nor are waited for are ignored.
func discountCommonWaiting(nodes []node) {
	common := math.Inf(1)
	for _, n := range nodes {
		for _, w := range n.waitsFor {
			common = min(common, n.waited, nodes[w.peer].waited)
		}
	}
	for rank := range nodes {
		nodes[rank].waited = max(nodes[rank].waited-common, 0)
	}
}

// blamePeers turns each rank's waiting into blame on its direct peers, and decides how much of it each passes on.
func blamePeers(nodes []node) {
	longest := make([]float64, len(nodes)) // that any one rank waited for each
	for _, n := range nodes {
		for _, w := range n.waitsFor {
			peer := &nodes[w.peer]
			peer.arrived += n.waited * w.share
			peer.lead = max(peer.lead, n.waited-peer.waited)
			longest[w.peer] = max(longest[w.peer], n.waited*w.share)
		}
	}
	for rank := range nodes {
		if n := &nodes[rank]; n.waited > 0 {
			n.passes = min(1, n.waited/(relayFraction*longest[rank]))
		}
	}
}

// propagate moves blame until a sweep moves a negligible amount.
func propagate(nodes []node, negligible float64) {
	order := nearestFirst(nodes)
	slices.Reverse(order) // from the furthest, so that one sweep carries blame all the way along a chain
	for steps, moved := 0, math.Inf(1); moved > negligible && steps < maxSteps; {
		moved = 0
		for _, rank := range order {
			n := &nodes[rank]
			onward := n.arrived * n.passes
			n.kept, n.arrived = n.kept+n.arrived-onward, 0
			for _, w := range n.waitsFor {
				nodes[w.peer].arrived += onward * w.share
			}
			moved, steps = moved+onward, steps+1+len(n.waitsFor)
		}
	}
	for rank := range nodes {
		n := &nodes[rank]
		n.kept += n.arrived * (1 - n.passes)
	}
}

// nearestFirst returns the ranks that keep some blame, then those that wait for them, and so on.
// Any others form cycles in which all blame is passed on for ever, and is nobody's.
func nearestFirst(nodes []node) (order []int) {
	waiters, listed := make([][]int, len(nodes)), make([]bool, len(nodes))
	for rank, n := range nodes {
		for _, w := range n.waitsFor {
			waiters[w.peer] = append(waiters[w.peer], rank)
		}
		if n.passes < 1 {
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
