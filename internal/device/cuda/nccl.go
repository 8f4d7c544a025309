package cuda

// NCCL is that library, bound to one device.
type NCCL interface {
	Version() int // such as 22903
	NewID() (ID, error)
	// Join begins to make a nonblocking communicator, which is ready when Poll says so.
	// If NCCL's settings turn out to forbid that, Join blocks until all ranks have come, and Poll then fails.
	Join(id ID, rank, size int) (Comm, error)
}

// An ID is an ncclUniqueId.
type ID [128]byte

// A Type is an ncclDataType_t.
type Type int32

// The types.
const (
	Int8 Type = iota
	Uint8
	Int32
	Uint32
	Int64
	Uint64
	Float16
	Float32
	Float64
	BFloat16
)

// An Op is an ncclRedOp_t.
type Op int32

// The reductions that tutti uses.
const (
	Sum Op = iota
	Prod
	Max
	Min
)

// A Reduction is the arguments that NCCL's reductions share. For ReduceScatter, Count is that of Dst.
type Reduction struct {
	Dst, Src Pointer
	Count    int
	Type     Type
	Op       Op
}

// A Transfer is a send or a receive.
type Transfer struct {
	At          Pointer
	Bytes, Peer int
}

// A Comm is an NCCL communicator. Only the thread that joined it may call it, and that thread may join no other.
// A method that returns nil may still be in progress:
// until Poll reports ready, nothing may be in the stream yet, and only Poll and Abort may be called.
type Comm interface {
	Poll() (ready bool, err error)

	AllReduce(r Reduction, s Stream) error
	Reduce(r Reduction, root int, s Stream) error
	ReduceScatter(r Reduction, s Stream) error
	Broadcast(buf Pointer, bytes, root int, s Stream) error
	AllGather(dst, src Pointer, srcBytes int, s Stream) error
	// Exchange makes the transfers as one group.
	Exchange(sends, receives []Transfer, s Stream) error

	// A Comm ends with Finalize, Poll until ready and Destroy, or at any time with Abort, which also ends its kernels.
	// Destroy and Abort wait until the host's other processes have called one of them too, or died.
	Finalize() error
	Destroy() error
	Abort() error
}
