package comm

import (
	"unsafe"

	"github.com/tutti/tutti/internal/compose"
	"github.com/tutti/tutti/internal/element"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// An Inbox is a destination that takes the size of whatever comes, for when the receiver does not know the lengths.
// Its methods make calls that fill it. The zero value is ready.
//
// Each call reuses the memory of Data if that is large enough, so set Data to nil to keep what it held.
// A call's source may lie in the inbox. In a collective the ranks first exchange the lengths, so all must use an inbox.
type Inbox[T any] struct {
	// Data is all that came, end to end.
	Data []T
	// Parts cuts Data by sender: into one part for each rank, or into one if there is only one sender.
	Parts [][]T
}

// Recv is [Recv] for a message of any length. Matching and receiving are one step, so unlike a [Probe] followed by a
// receive it is safe when several goroutines, each with an inbox of its own, wait for the same messages.
func (in *Inbox[T]) Recv(from, tag int) Call { return in.fill(Recv[T](nil, from, tag)) }

// Broadcast puts the root's src into every rank's inbox. On other ranks src is ignored.
func (in *Inbox[T]) Broadcast(src []T, root int) Call {
	return in.fill(collective(sched.Broadcast, nil, src, op.Op{}, root))
}

// Gather puts the src of all ranks into the root's inbox. On other ranks the inbox stays unchanged.
func (in *Inbox[T]) Gather(src []T, root int) Call { return in.fill(GatherV(nil, src, root)) }

// Scatter puts the root's src[i] into rank i's inbox. On other ranks src is ignored.
func (in *Inbox[T]) Scatter(src [][]T, root int) Call { return in.fill(ScatterV(nil, src, root)) }

// AllGather puts the src of all ranks into every rank's inbox.
func (in *Inbox[T]) AllGather(src []T) Call { return in.fill(AllGatherV(nil, src)) }

// AllToAll puts rank i's src[j] into Parts[i] of rank j's inbox.
func (in *Inbox[T]) AllToAll(src [][]T) Call { return in.fill(AllToAllV(nil, src)) }

func (in *Inbox[T]) fill(c Call) Call {
	if in == nil {
		return c.invalid("the Inbox is nil; declare a variable of its type, or use new")
	}
	return c.with(func(r *compose.Recipe) {
		r.Inbox = &compose.Inbox{Self: element.Bytes(unsafe.Slice(in, 1)), Memory: in.memory, Resize: in.resize, Elem: c.call.Elem}
	})
}

func (in *Inbox[T]) memory() []byte { return element.Bytes(in.Data[:cap(in.Data)]) }

func (in *Inbox[T]) resize(lengths []int64, fresh bool) [][]byte {
	size, total := int64(element.Of[T]().Size), 0
	for _, bytes := range lengths {
		total += int(bytes / size)
	}
	if fresh || in.Data == nil || total > cap(in.Data) {
		in.Data, in.Parts = make([]T, total), nil // the caller may have kept the old ones
	}
	in.Data, in.Parts = in.Data[:total], in.Parts[:0]
	rest := in.Data
	for _, bytes := range lengths {
		n := bytes / size
		in.Parts, rest = append(in.Parts, rest[:n:n]), rest[n:]
	}
	return partsOf(in.Parts)
}
