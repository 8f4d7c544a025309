package algo

import "github.com/tutti/tutti/internal/sched"

// The protocols of sparse exchange, besides [Bruck]. They differ in how a rank finds out what is coming, and all give
// the same result. k is the number of ranks that one sends to.
var (
	// AllToAll sends every rank the length of its message, or word that there is none: p+k messages a rank.
	AllToAll = define("alltoall", exchangeBy(sched.ByAllToAll)(0))

	// ReduceScatter sums the ranks' vectors of p ones and zeros, which tells each how many messages to wait for.
	ReduceScatter = define("reducescatter", exchangeBy(sched.ByReduceScatter)(0))

	// Accumulate has each sender add 1 to a counter in a window of its receiver. After a fence, that says how many
	// messages to wait for: lg p + k messages a rank.
	Accumulate = defineRadix("accumulate", 2, exchangeBy(sched.ByAccumulate))

	// NBX sends at once, and has every message acknowledged. A rank whose own have been enters a barrier, and goes on
	// acknowledging until that ends: lg p + 2k messages a rank, and nothing is forwarded.
	NBX = defineRadix("nbx", 2, exchangeBy(sched.ByNBX))

	// BruckInline is [Bruck] with every message riding along: lg p messages a rank, whatever k. It suits a fixed,
	// small count, and takes any.
	BruckInline = defineRadix("bruckinline", 2, exchangeBy(sched.ByBruckInline))
)

func exchangeBy(kind sched.ProtocolKind) func(radix int) sched.Methods {
	return func(radix int) sched.Methods {
		return sched.Methods{sched.SparseExchange: {Protocol: sched.Protocol{Kind: kind, Radix: radix}}}
	}
}
