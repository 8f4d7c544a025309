package sched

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
