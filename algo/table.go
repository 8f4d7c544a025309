package algo

import (
	"iter"

	"github.com/tutti/tutti/internal/sched"
)

// Auto picks an algorithm from the collective, its size, the number of ranks, their hosts and the delay between those,
// and whether they share memory or cores.
// It keeps to those that have the operand order, and take the uneven counts, that the call needs.
// Where the communicator has been tuned for such a call, it takes the measured choice.
var Auto = Algorithm(sched.DefineChoice("auto", members(), preferred))

// Untuned is [Auto] with no regard to tuning: it always picks from the built-in table.
var Untuned = Algorithm(sched.Algorithm(Auto).Renamed("untuned"))

// A rule picks an algorithm for the calls within its limits. Zero means no limit.
type rule struct {
	minRanks, maxRanks int
	maxBytes           int  // in one block
	maxHosts           int  // only where nested
	nested             bool // only where there are several hosts, and some have several ranks
	uneven             bool // only for uneven counts
	oversubscribed     bool // only where all are on one host, and some host of the job has more ranks than cores
	network            bool // only where some ranks do not share memory
	shared             bool // only where all do
	remote             bool // only where there are several hosts
	far                bool // likewise, if those are far apart
	algorithm          Algorithm
}

const kib = 1 << 10

// table holds the rules of each collective. A call gets the first rule that fits it and whose algorithm can do it, so
// rules that seem unreachable are for calls that need an order or uneven counts.
//
// On an oversubscribed host the ranks take turns on the cores, so the total work matters, not the number of rounds, and
// trees win. For plain calls of the first seven collectives, the limits for 2 ranks and for an oversubscribed host of up
// to 16 are measured, as are those of sparse exchange. All others are estimates.
var table = map[sched.Collective][]rule{
	sched.AllReduce: {
		{nested: true, algorithm: TwoLevel},
		{remote: true, maxRanks: 2, algorithm: Doubling},
		{far: true, minRanks: 5, maxRanks: 32, maxBytes: 1024 * kib, algorithm: Pairwise},
		{remote: true, maxBytes: 64 * kib, algorithm: Doubling},
		{remote: true, maxBytes: 4096 * kib, algorithm: Circulant},
		{far: true, algorithm: Circulant},
		{maxRanks: 2, maxBytes: 256 * kib, algorithm: Doubling},
		{shared: true, maxRanks: 4, maxBytes: 4 * kib, algorithm: Arena},
		{oversubscribed: true, maxRanks: 3, maxBytes: 64 * kib, algorithm: Doubling},
		{oversubscribed: true, maxRanks: 8, maxBytes: 16 * kib, algorithm: Flat},
		{oversubscribed: true, maxRanks: 8, maxBytes: 64 * kib, network: true, algorithm: Flat},
		{oversubscribed: true, maxRanks: 3, maxBytes: 256 * kib, network: true, algorithm: Doubling},
		{oversubscribed: true, maxBytes: 64 * kib, algorithm: KNomial},
		{shared: true, oversubscribed: true, minRanks: 3, maxRanks: 16, algorithm: Arena},
		{oversubscribed: true, maxBytes: 256 * kib, algorithm: KNomial},
		{oversubscribed: true, maxBytes: 2048 * kib, network: true, algorithm: Pipelined},
		{oversubscribed: true, maxRanks: 8, network: true, algorithm: Halving},
		{shared: true, maxRanks: 8, maxBytes: 2 * kib, algorithm: Arena},
		{shared: true, maxRanks: 128, maxBytes: 256, algorithm: Arena},
		{maxBytes: 16 * kib, algorithm: Doubling},
		{shared: true, minRanks: 3, maxRanks: 16, algorithm: Arena},
		{maxBytes: 64 * kib, network: true, algorithm: Doubling},
		{maxRanks: 3, algorithm: Ring},
		{maxRanks: 2, algorithm: Halving},
		{maxRanks: 3, algorithm: Folding},
		{maxBytes: 512 * kib, algorithm: Halving},
		{algorithm: Ring},
		{algorithm: Halving},
	},
	sched.Reduce: {
		{nested: true, algorithm: TwoLevel},
		{far: true, maxRanks: 32, maxBytes: 64 * kib, algorithm: Flat},
		{oversubscribed: true, maxRanks: 8, maxBytes: 32 * kib, algorithm: Flat},
		{oversubscribed: true, maxRanks: 3, algorithm: Flat},
		{oversubscribed: true, maxBytes: 8 * kib, algorithm: KNomial},
		{oversubscribed: true, maxBytes: 512 * kib, algorithm: Doubling},
		{shared: true, minRanks: 5, maxRanks: 16, oversubscribed: true, algorithm: Arena},
		{oversubscribed: true, algorithm: Doubling},
		{maxBytes: 64 * kib, algorithm: Binomial},
		{maxRanks: 8, algorithm: Ring},
		{algorithm: DoubleBinary},
		{maxRanks: 3, algorithm: Doubling},
		{maxBytes: 64 * kib, algorithm: Doubling},
		{algorithm: Halving},
	},
	sched.Broadcast: {
		{nested: true, algorithm: TwoLevel},
		{far: true, maxRanks: 32, maxBytes: 64 * kib, algorithm: Flat},
		{remote: true, maxBytes: 1024 * kib, algorithm: Circulant},
		{remote: true, minRanks: 9, algorithm: Circulant},
		{far: true, algorithm: Circulant},
		{shared: true, minRanks: 3, maxRanks: 32, algorithm: Arena},
		{oversubscribed: true, maxRanks: 3, maxBytes: 512 * kib, algorithm: Flat},
		{oversubscribed: true, maxRanks: 8, maxBytes: 8 * kib, algorithm: Flat},
		{oversubscribed: true, maxBytes: 512 * kib, algorithm: KNomial},
		{oversubscribed: true, maxRanks: 6, algorithm: Ring},
		{oversubscribed: true, algorithm: KNomial},
		{shared: true, minRanks: 3, maxRanks: 128, algorithm: Arena},
		{maxBytes: 64 * kib, algorithm: Binomial},
		{maxRanks: 8, algorithm: Ring},
		{algorithm: DoubleBinary},
	},
	sched.AllGather: {
		{nested: true, algorithm: TwoLevel},
		{maxRanks: 2, algorithm: Pairwise},
		{far: true, maxRanks: 32, algorithm: Pairwise},
		{shared: true, maxRanks: 32, algorithm: Arena},
		{oversubscribed: true, network: true, maxBytes: 32 * kib, algorithm: Doubling},
		{oversubscribed: true, maxRanks: 3, algorithm: Pairwise},
		{oversubscribed: true, network: true, maxBytes: 128 * kib, algorithm: Doubling},
		{oversubscribed: true, maxRanks: 8, maxBytes: 8 * kib, algorithm: Pairwise},
		{maxRanks: 3, algorithm: Ring},
		{maxBytes: 8 * kib, algorithm: Bruck},
		{maxBytes: 32 * kib, network: true, algorithm: Bruck},
		{maxRanks: 8, maxBytes: 8 * kib, algorithm: Pairwise},
		{algorithm: Ring},
	},
	sched.ReduceScatter: {
		{nested: true, uneven: true, maxBytes: 8 * kib, algorithm: Pairwise},
		{nested: true, algorithm: TwoLevel},
		{maxRanks: 2, algorithm: Pairwise},
		{remote: true, maxRanks: 8, algorithm: Pairwise},
		{far: true, maxRanks: 32, algorithm: Pairwise},
		{oversubscribed: true, network: true, maxBytes: 8 * kib, algorithm: Doubling},
		{maxRanks: 3, algorithm: Pairwise},
		{shared: true, minRanks: 4, maxRanks: 32, maxBytes: 512, algorithm: Arena},
		{shared: true, oversubscribed: true, maxRanks: 16, algorithm: Pairwise},
		{maxBytes: 32 * kib, network: true, algorithm: Halving},
		{oversubscribed: true, maxRanks: 8, maxBytes: 32 * kib, algorithm: Pairwise},
		{oversubscribed: true, maxRanks: 8, maxBytes: 256 * kib, network: true, algorithm: Pairwise},
		{maxRanks: 8, maxBytes: 8 * kib, algorithm: Pairwise},
		{maxBytes: 8 * kib, algorithm: Halving},
		{algorithm: Ring},
		{algorithm: Pairwise},
		{maxRanks: 3, algorithm: Folding},
		{maxBytes: 32 * kib, network: true, algorithm: Doubling},
		{maxRanks: 8, algorithm: Folding},
		{maxBytes: 8 * kib, algorithm: Doubling},
		{algorithm: Folding},
	},
	sched.AllToAll: {
		{nested: true, maxHosts: 16, maxBytes: 2 * kib, algorithm: TwoLevel},
		{shared: true, minRanks: 4, maxRanks: 32, maxBytes: kib, algorithm: Arena},
		{far: true, maxRanks: 32, algorithm: Pairwise},
		{maxRanks: 7, algorithm: Pairwise},
		{maxBytes: 2 * kib, network: true, algorithm: Bruck},
		{oversubscribed: true, maxBytes: 4 * kib, network: true, algorithm: Bruck},
		{maxRanks: 8, algorithm: Pairwise},
		{maxBytes: 256, algorithm: Bruck},
		{algorithm: Pairwise},
	},
	sched.Barrier: {
		{nested: true, algorithm: TwoLevel},
		{maxRanks: 2, algorithm: Bruck},
		{far: true, algorithm: Algorithm(sched.Algorithm(Bruck).With(sched.Radix, 32))},
		{shared: true, minRanks: 5, maxRanks: 32, algorithm: Arena},
		{oversubscribed: true, network: true, algorithm: KNomial},
		{oversubscribed: true, maxRanks: 8, algorithm: Algorithm(sched.Algorithm(Bruck).With(sched.Radix, 8))},
		{oversubscribed: true, algorithm: KNomial},
		{shared: true, maxRanks: 128, algorithm: Arena},
		{algorithm: Bruck},
	},
	sched.Gather:  gathers,
	sched.Scatter: gathers,
	sched.Scan:    scans,
	sched.ExScan:  scans,

	sched.SparseExchange:      routes,
	sched.SparseReduceScatter: routes,
}

// routes holds the rules of the sparse collectives. They must not look at lengths, which the ranks of a sparse exchange do not share.
var routes = []rule{
	{network: true, algorithm: Bruck},
	{maxRanks: 32, algorithm: Algorithm(sched.Algorithm(Bruck).With(sched.Radix, 4))},
	{algorithm: Bruck},
}

var gathers = []rule{
	{nested: true, maxBytes: 8 * kib, algorithm: TwoLevel},
	{maxRanks: 8, algorithm: Pairwise},
	{maxBytes: 8 * kib, algorithm: Binomial},
	{algorithm: Pairwise},
}

var scans = []rule{
	{maxBytes: 64 * kib, algorithm: Doubling},
	{algorithm: Ring},
	{algorithm: Doubling},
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
	oneHost := q.Placement == nil || q.Placement.Hosts() == 1
	return q.Ranks >= r.minRanks && (r.maxRanks == 0 || q.Ranks <= r.maxRanks) &&
		(r.maxBytes == 0 || q.Bytes <= r.maxBytes) &&
		(!r.nested || q.Placement.Nested() && (r.maxHosts == 0 || q.Placement.Hosts() <= r.maxHosts)) &&
		(!r.oversubscribed || q.Oversubscribed && oneHost) &&
		(!r.remote && !r.far || !oneHost) && (!r.far || q.Far) &&
		(!r.uneven || q.Uneven) &&
		(!r.network || !q.Shared) &&
		(!r.shared || q.Shared)
}
