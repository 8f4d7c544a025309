package comm

import (
	"slices"
	"unsafe"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// An Inbox is a destination that takes the size of whatever comes, for when the receiver does not know the lengths.
// Its methods make calls that fill it. The zero value is ready.
//
// Each call reuses the memory of all three fields, unless Data is too short or nil. So set Data to nil to keep what they held.
// A call's source may lie in the inbox. In a collective the ranks first find out the lengths, so all must use an inbox.
type Inbox[T any] struct {
	// Data is all that came, end to end.
	Data []T
	// Parts cuts Data by sender, with a part even for one that sent an empty message.
	Parts [][]T
	// Sources holds the sender of each part, in ascending order.
	Sources []int
}

// Recv is [Recv] for a message of any length. Matching and receiving are one step, so unlike a [Probe] followed by a
// receive it is safe when several goroutines, each with an inbox of its own, wait for the same messages.
func (in *Inbox[T]) Recv(from, tag int) Call { return in.fill(Recv[[]T](nil, from, tag)) }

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
		return c.withoutInbox()
	}
	return c.with(func(r *compose.Recipe) { r.Inbox = (*filler[T])(in) })
}

func (c Call) withoutInbox() Call {
	return c.invalid("the Inbox is nil; declare a variable of its type, or use new")
}

// A filler is an Inbox as the engine sees it, with methods that users do not.
type filler[T any] Inbox[T]

func (in *filler[T]) Elem() *element.Type { return element.Of[T]() }

func (in *filler[T]) Self() []byte { return element.Bytes(unsafe.Slice(in, 1)) }

func (in *filler[T]) Memory() []byte { return element.Bytes(in.Data[:cap(in.Data)]) }

func (in *filler[T]) Reset(bytes int, fresh bool) {
	if total := in.count(bytes); fresh || in.Data == nil || total > cap(in.Data) {
		in.Data, in.Parts, in.Sources = make([]T, total), nil, nil // the caller may have kept the old ones
	}
	in.Data, in.Parts, in.Sources = in.Data[:0], in.Parts[:0], in.Sources[:0]
}

func (in *filler[T]) Add(source, bytes int) []byte {
	start := len(in.Data)
	in.Data = in.Data[:start+in.count(bytes)]
	part := slices.Clip(in.Data[start:])
	in.Parts, in.Sources = append(in.Parts, part), append(in.Sources, source)
	return element.Bytes(part)
}

func (in *filler[T]) count(bytes int) int { return bytes / int(unsafe.Sizeof(*new(T))) }
