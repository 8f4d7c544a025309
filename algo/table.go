package algo

import "github.com/tutti/tutti/internal/sched"

// Auto picks an algorithm from the collective, its size, the number of ranks and whether they share memory.
var Auto = Algorithm(sched.DefineChoice("auto", choose))

// A rule picks an algorithm for the calls within its limits. A limit of zero is none.
type rule struct {
	maxRanks  int
	maxBytes  int  // in one block
	network   bool // only where some ranks do not share memory
	algorithm Algorithm
}

const kib = 1 << 10

// table holds the rules of each collective. The first that fits wins, and the last always fits.
var table = map[sched.Collective][]rule{
	sched.AllReduce: {
		{maxRanks: 2, maxBytes: 256 * kib, algorithm: Doubling},
		{maxRanks: 2, algorithm: Ring},
		{maxBytes: 8 * kib, algorithm: Doubling},
		{maxBytes: 512 * kib, algorithm: Halving},
		{algorithm: Ring},
	},
	sched.Reduce: {
		{maxBytes: 64 * kib, algorithm: Binomial},
		{maxRanks: 8, algorithm: Ring},
		{algorithm: DoubleBinary},
	},
	sched.Broadcast: {
		{maxBytes: 64 * kib, algorithm: Binomial},
		{maxRanks: 8, algorithm: Ring},
		{algorithm: DoubleBinary},
	},
	sched.AllGather: {
		{maxRanks: 3, algorithm: Pairwise},
		{maxBytes: 8 * kib, algorithm: Bruck},
		{algorithm: Ring},
	},
	sched.ReduceScatter: {
		{maxRanks: 3, algorithm: Pairwise},
		{maxBytes: 8 * kib, algorithm: Halving},
		{algorithm: Ring},
	},
	sched.AllToAll: {
		{maxRanks: 7, algorithm: Pairwise},
		{maxBytes: 256, algorithm: Bruck},
		{algorithm: Pairwise},
	},
	sched.Barrier: {
		{algorithm: Bruck},
	},
}

func choose(q sched.Query) sched.Algorithm {
	rules := table[q.Collective]
	for !rules[0].fits(q) {
		rules = rules[1:]
	}
	return sched.Algorithm(rules[0].algorithm)
}

func (r rule) fits(q sched.Query) bool {
	return (r.maxRanks == 0 || q.Ranks <= r.maxRanks) &&
		(r.maxBytes == 0 || q.Bytes <= r.maxBytes) &&
		(!r.network || !q.Shared)
}
