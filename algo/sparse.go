package algo

import "github.com/tutti/tutti/internal/sched"

// The protocols of sparse exchange, besides [Bruck]. They differ in how a rank finds out what is coming, and all give
// the same result. k is the number of ranks that one sends to.
var (
	// ByAllToAll sends every rank the length of its message, or word that there is none: p+k messages a rank.
	ByAllToAll = define("alltoall", exchangeBy(sched.ByAllToAll)(0))

	// ByReduceScatter sums the ranks' vectors of p ones and zeros, which tells each how many messages to wait for.
	ByReduceScatter = define("reducescatter", exchangeBy(sched.ByReduceScatter)(0))

	// ByAccumulate has each sender add 1 to a counter in a window of its receiver. After a fence, that says how many
	// messages to wait for: lg p + k messages a rank.
	ByAccumulate = defineRadix("accumulate", 2, exchangeBy(sched.ByAccumulate))

	// NBX sends at once, and has every message acknowledged. Once all its own are, a rank enters a barrier, and goes on
	// acknowledging until that ends: lg p + 2k messages a rank, and nothing is forwarded.
	NBX = defineRadix("nbx", 2, exchangeBy(sched.ByNBX))

	// BruckInline is [Bruck] with every message sent inside its header: lg p messages a rank, whatever k. It suits short
	// messages, such as a fixed small count.
	BruckInline = defineRadix("bruckinline", 2, exchangeBy(sched.ByBruckInline))
)

func exchangeBy(kind sched.ProtocolKind) func(radix int) sched.Methods {
	return func(radix int) sched.Methods {
		return sched.Methods{sched.SparseExchange: {Protocol: sched.Protocol{Kind: kind, Radix: radix}}}
	}
}
