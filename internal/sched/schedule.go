// Package sched describes a collective as a schedule: one rank's sends, receives and copies, and their order.
// Package algo writes schedules, the engine runs them, and package verify proves them right.
package sched

// A Collective is a kind of collective operation.
type Collective uint8

// The collectives. Zero is none.
const (
	AllReduce Collective = iota + 1
	Reduce
	Broadcast
	AllGather
	ReduceScatter
	AllToAll
	Barrier
	Gather  // only the root has Out
	Scatter // only the root has In
	Scan
	ExScan // leaves rank 0's Out untouched
	// A new collective with schedules goes here, and into Collectives and String.

	// The messages of these depend on the data, so they have a protocol instead of a schedule.
	SparseExchange
	SparseReduceScatter
)

// Collectives lists every collective that has schedules.
func Collectives() []Collective {
	return []Collective{AllReduce, Reduce, Broadcast, AllGather, ReduceScatter, AllToAll, Barrier, Gather, Scatter, Scan, ExScan}
}

func (c Collective) String() string {
	return [...]string{
		"none", "allreduce", "reduce", "broadcast", "allgather", "reducescatter", "alltoall", "barrier",
		"gather", "scatter", "scan", "exscan", "sparse exchange", "sparse reducescatter",
	}[c]
}

// Rooted reports whether the collective has a root.
func (c Collective) Rooted() bool {
	return c == Reduce || c == Broadcast || c == Gather || c == Scatter
}

// Reduces reports whether the collective combines elements.
func (c Collective) Reduces() bool {
	return c == AllReduce || c == Reduce || c == ReduceScatter || c == Scan || c == ExScan || c == SparseReduceScatter
}

// Sparse reports whether each rank chooses whom it sends to.
func (c Collective) Sparse() bool { return c >= SparseExchange }

// Blocks returns how many blocks of equal length a rank's input and output hold, where it has them.
func (c Collective) Blocks(ranks int) (in, out int) {
	switch c {
	case AllGather, Gather:
		return 1, ranks
	case ReduceScatter, Scatter:
		return ranks, 1
	case AllToAll:
		return ranks, ranks
	}
	return 1, 1
}

// A Shape is all that a schedule depends on. Only Rank and InPlace may differ between the ranks of one call.
type Shape struct {
	Collective Collective
	Rank, Size int
	Root       int
	InPlace    bool
	ElemSize   int   // bytes
	Count      int   // elements in a block
	Stride     int   // elements from one block's start to the next; more than Count in a fragment of a larger call
	Segment    int   // elements that a pipeline moves at a time
	Order      Order // that the call needs
	Uneven     bool  // each element stands for a block of any length
	Placement  *Placement
	Cache      func(rank int) int32 // the same number for ranks that share a cache; it may be nil
}

// A Buffer is one of the three pieces of memory that a schedule addresses.
type Buffer uint8

// The buffers. A call in place has only the longer of In and Out, or Out if they are equal.
const (
	In Buffer = iota
	Out
	Scratch
)

// A Region is a run of bytes in a buffer.
type Region struct {
	Buf      Buffer
	Off, Len int
}

// A Verb is what a step does.
type Verb uint8

// The verbs.
const (
	Send       Verb = iota // Src goes to Peer
	Recv                   // Dst comes from Peer
	RecvReduce             // Dst is Src combined with what comes from Peer
	Copy                   // Dst is Src
	Fence                  // only orders other steps
	Combine                // Dst is Src combined with Src2, in that order; it is exactly one of them, or apart from both
	Multicast              // may do the next Sends steps at once, through the arena; they wait for it, and all have one Tag
)

// A Step is one action. It may start once Needs other steps have finished.
type Step struct {
	Verb        Verb
	TheirsFirst bool  // in a RecvReduce, what comes from Peer is the first operand
	Sends       int32 // only for Multicast
	Peer        int
	Tag         uint32 // how many earlier steps move data in the same direction with the same peer
	Dst, Src    Region
	Src2        Region // only for Combine
	Needs       int32
	Next        []int32 // the steps that wait for this one
}

// A Schedule is one rank's part in a collective.
type Schedule struct {
	Steps   []Step
	Scratch int // bytes
}
