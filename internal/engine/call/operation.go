package call

import (
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

// An Operation is a call that is not one plain message or schedule: one with a layout or an inbox, a sparse collective,
// a fence, or a call on device buffers. It does its work through child calls, which may be operations too.
// The whole counts as one call, so it is ordered, compared between ranks, cancelled and failed like any other.
//
// Its life has three parts: Prepare checks the arguments once, [Program.Begin] readies each run, and [Run.Advance] takes
// that run one turn further. All are called under the engine's lock, on any goroutine, and must not block.
// They take calls by value, since a pointer would move the calls of every Do to the heap.
type Operation interface {
	// Prepare says why c is invalid, or returns how to run it. It touches no buffer.
	Prepare(c Call, on Comm) (Program, error)
}

// A Program is an operation that has been checked. A persistent request runs one many times, but never twice at once.
type Program interface {
	// Outline returns nil if the engine is to check and compare the call as it stands. All its children and messages then
	// carry that call's fingerprint. Otherwise each child collective is a round with a fingerprint of its own.
	// There may be at most 16 rounds, the barriers of sync modes included.
	Outline() *Outline
	// Begin readies one run, before any call of its group starts. Runs begin in the order of their starts, and seq is
	// the number of a collective. An error refuses the whole group.
	Begin(c Call, on Comm, seq uint64) (Run, error)
}

// An Outline tells the engine what a call's own fields cannot, because its children differ from it.
type Outline struct {
	Uses        []Extent // the caller's memory
	Sent        int      // the bytes of a send's message
	Fingerprint uint32   // equal for two collectives whose first messages could be taken for each other's
	Memory      [][]byte // from [Comm.Memory]; the engine takes it back after the last run
}

// A Run is an operation in progress.
type Run interface {
	// Advance is called as the call starts, and again when the child and the receives of the last turn are over.
	// It reports whether it wants another turn. If not, the call is over when all that it has started is.
	// A child that fails ends the call.
	Advance(t Task) (more bool)
	// End is called once for every Begin, however the run went, when nothing touches the buffers any more.
	End()
}

// A Comm is the communicator of an operation.
type Comm interface {
	// These may be called from any goroutine.
	Group() *Group
	Host(rank int) int32   // the same number for members that share a host
	EagerLimit() int       // the longest message that is sent before it is asked for
	Done() <-chan struct{} // closed when the communicator has failed or closed
	Log() *zap.Logger

	// Check validates a child. It returns the child's program if that is an operation, which must have no outline,
	// and the fingerprint of a collective.
	Check(c Call) (p Program, fingerprint uint32, err error)
	// Memory returns working memory with arbitrary contents. That of a [Task] lasts until the call is over.
	Memory(bytes int) []byte
	Overlaps() *Overlaps
}

// A Task is the engine's side of a run. It is for use during a turn.
type Task interface {
	Comm
	Mailbox
	// Call returns the call that is being run.
	Call() *Call
	// Protocol and Reduction are for a collective with no outline. A panic in the reduction fails the communicator.
	Protocol() sched.Protocol
	Reduction() *kernel.Reduction
	// Agree adds to what all ranks must have said alike: text for errors, and salt for fingerprints.
	// It must come first in the first turn.
	Agree(text string, salt uint32)
	// Start begins the turn's one child. run is nil unless that is an operation. An invalid child fails the communicator.
	Start(c Call, run Run)
	// Local runs work that may call the user's code, and reports whether the call goes on.
	// An error ends the call and leaves the communicator usable, so in a collective all ranks must meet it alike.
	Local(work func() error) bool
	// Fail fails the communicator on every rank, since the others may be waiting for this one.
	Fail(err error)
	// Failed reports whether the communicator has failed in this turn, as by a panic in the reduction.
	Failed() bool
	// Go runs the rest of the call on a goroutine, without the lock, so that it may block. The turn must be the last.
	// An error fails the communicator, unless it came from the thread's own methods.
	Go(rest func(Thread) error)
}

// A Mailbox carries the messages of a collective whose pattern depends on the data. They meet no other call's.
// Tags are below 16.
type Mailbox interface {
	// Send sends data to another rank. The next turn does not wait for that.
	Send(to, tag int, data []byte)
	// Recv receives a message that is exactly as long as buf.
	Recv(from, tag int, buf []byte)
	// Fetch receives a message of any length into working memory, and lists it among the arrivals.
	Fetch(from, tag int)
	// Watch lists each message with this tag among the arrivals, and answers it with an empty receipt unless receiptTag
	// is [NoReceipt]. The messages stay unreceived, so that long ones can go straight into place once all lengths are known.
	Watch(tag, receiptTag int)
	// Await makes the next turn wait until the watch has seen n messages in all.
	Await(n int)
	// EndWatch must come before the watched messages are received, and before the last turn ends.
	EndWatch()
	// Arrivals returns what has been fetched or seen since it was last called. That is valid until the turn ends.
	Arrivals() []Arrival
}

// NoReceipt is the receipt tag of a watch that sends none.
const NoReceipt = -1

// An Arrival is a message that an operation has fetched or watched for.
type Arrival struct {
	From, Bytes int
	Data        []byte // if it was fetched
}

// A Thread is the engine's side of an operation's goroutine. Its errors mean that the call's outcome is settled,
// and the goroutine should return them.
type Thread interface {
	// Do runs a plain child, and waits for it.
	Do(c Call) error
	// Wait waits for the child that the last turn started.
	Wait() error
	// Release lets that child go, if it is a held send, and waits for it.
	Release(h *Handoff) error
	// Refuse ends a collective with an error that leaves the communicator usable, so all ranks must do so alike.
	Refuse(err error) error
	// Moved shows that the call is not stalled.
	Moved()
	Err() error
}
