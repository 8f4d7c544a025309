package algo

import (
	"iter"

	"github.com/tutti/tutti/internal/sched"
)

// Auto picks an algorithm from the collective, its size, the number of ranks and whether they share memory.
var Auto = Algorithm(sched.DefineChoice("auto", members(), preferred))

// A rule picks an algorithm for the calls within its limits. A limit of zero is none.
type rule struct {
	maxRanks  int
	maxBytes  int  // in one block
	network   bool // only where some ranks do not share memory
	algorithm Algorithm
}

const kib = 1 << 10

// table holds the rules of each collective. The first that fits wins, and the last always fits.
// The limits for up to 8 ranks come from tutti bench. Those beyond are estimates.
var table = map[sched.Collective][]rule{
	sched.AllReduce: {
		{maxRanks: 2, maxBytes: 256 * kib, algorithm: Doubling},
		{maxBytes: 16 * kib, algorithm: Doubling},
		{maxBytes: 64 * kib, network: true, algorithm: Doubling},
		{maxRanks: 3, algorithm: Ring},
		{maxBytes: 512 * kib, algorithm: Halving},
		{algorithm: Ring},
	},
	sched.Reduce:    rooted,
	sched.Broadcast: rooted,
	sched.AllGather: {
		{maxRanks: 2, algorithm: Pairwise},
		{maxRanks: 3, algorithm: Ring},
		{maxBytes: 8 * kib, algorithm: Bruck},
		{maxBytes: 32 * kib, network: true, algorithm: Bruck},
		{algorithm: Ring},
	},
	sched.ReduceScatter: {
		{maxRanks: 3, algorithm: Pairwise},
		{maxBytes: 32 * kib, network: true, algorithm: Halving},
		{maxRanks: 8, maxBytes: 8 * kib, algorithm: Pairwise},
		{maxBytes: 8 * kib, algorithm: Halving},
		{algorithm: Ring},
	},
	sched.AllToAll: {
		{maxRanks: 7, algorithm: Pairwise},
		{maxBytes: 2 * kib, network: true, algorithm: Bruck},
		{maxRanks: 8, algorithm: Pairwise},
		{maxBytes: 256, algorithm: Bruck},
		{algorithm: Pairwise},
	},
	sched.Barrier: {
		{algorithm: Bruck},
	},
}

var rooted = []rule{
	{maxBytes: 64 * kib, algorithm: Binomial},
	{maxRanks: 8, algorithm: Ring},
	{algorithm: DoubleBinary},
}

func members() []sched.Algorithm {
	var all []sched.Algorithm
	for _, a := range All() {
		all = append(all, sched.Algorithm(a))
	}
	return all
}

// preferred yields the algorithms of the rules that fit q.
func preferred(q sched.Query) iter.Seq[sched.Algorithm] {
	return func(yield func(sched.Algorithm) bool) {
		for _, r := range table[q.Collective] {
			if r.fits(q) && !yield(sched.Algorithm(r.algorithm)) {
				return
			}
		}
	}
}

func (r rule) fits(q sched.Query) bool {
	return (r.maxRanks == 0 || q.Ranks <= r.maxRanks) &&
		(r.maxBytes == 0 || q.Bytes <= r.maxBytes) &&
		(!r.network || !q.Shared)
}
