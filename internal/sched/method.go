package sched

// Methods holds how an algorithm does each collective that it supports.
type Methods map[Collective]Method

// A Method is how one algorithm does one collective.
type Method struct {
	Write    func(*Builder)
	Protocol Protocol // instead of Write, for a sparse collective
	Split    Split
	Order    Order
	// Grouped is set if it combines each host's operands first, and so has its Order only where those are consecutive.
	Grouped bool
	// Uneven is set if the schedule for Count = Stride = ElemSize = 1 stays right when each block has a length of
	// its own. Every region is then one block, and its Off says which. A block of scratch is as long as the rank's
	// output in a reduce-scatter, and as the input block of the same number in an alltoall. Others have no scratch.
	Uneven bool
	// Relays is set if the scratch of an uneven reduce-scatter is instead laid out as its input is.
	Relays bool
}

// A Split says into how many messages a method cuts a block, which decides how long a fragment of a large call is.
type Split uint8

// The ways to cut a block.
const (
	Whole Split = iota
	ByRank
	BySegment
	// ByFetch is Whole, but between ranks that share memory, messages are long enough for a single copy.
	ByFetch
)

// An Order is a promise about how a reduction combines its operands. Each includes those before it.
type Order uint8

// The orders.
const (
	// AnyOrder suits operations that commute.
	AnyOrder Order = iota
	// RankOrder keeps the operands in the order of their ranks, however it brackets them.
	RankOrder
	// FixedOrder brackets them in one way, which only the number of operands decides. Allreduce, reduce and
	// reduce-scatter share one such expression, and the scans another.
	FixedOrder
)

// A Query describes a call by what all ranks know alike.
type Query struct {
	Collective Collective
	Ranks      int
	// Bytes is the length of a block. If Uneven, it is that of the longest, or 0 if the ranks cannot all know it.
	Bytes          int
	Shared         bool       // every pair of ranks shares memory
	Oversubscribed bool       // some machine has more ranks than cores for them
	Order          Order      // the least that will do; ignored unless the collective reduces
	Uneven         bool       // each block has a length of its own
	Far            bool       // a round trip between some hosts of the job takes longer than sending a short message to every rank
	Placement      *Placement // nil if all ranks are on one host
}

// A Protocol is how the ranks of a sparse collective find out what is coming. Package sparse runs them.
type Protocol struct {
	Kind  ProtocolKind
	Radix int // of its routing or its barrier, if it has one
}

// A ProtocolKind names a protocol. Package algo documents them.
type ProtocolKind uint8

// The protocols. Zero is none.
const (
	ByAllToAll ProtocolKind = iota + 1
	ByReduceScatter
	ByAccumulate
	ByNBX
	ByBruck
	ByBruckInline
)
