package comm

import (
	"slices"
	"unsafe"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/coll/sparse"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// An Inbox is a destination that grows to fit whatever arrives, for when the receiver does not know the lengths.
// Its methods make calls that fill it. The zero value is ready to use.
//
// Each call reuses the memory of all three fields, unless Data is too short or nil: to keep the old contents, set Data to nil.
// A call's source may be part of the inbox. A collective first exchanges the lengths, so all its ranks must use an inbox.
type Inbox[T any] struct {
	// Data is all that was received, concatenated.
	Data []T
	// Parts divides Data by sender, with a part even for an empty message.
	Parts [][]T
	// Sources holds the sender of each part, in ascending order.
	Sources []int
}

// Recv is [Recv] for a message of any length. Matching and receiving are one step, so unlike a [Probe] followed by a
// receive it is safe when several goroutines, each with an inbox of its own, wait for the same messages.
func (in *Inbox[T]) Recv(from, tag int) Call { return in.fill(Recv[[]T](nil, from, tag)) }

// Broadcast puts the root's src into every rank's inbox. On other ranks src is ignored.
func (in *Inbox[T]) Broadcast(src []T, root int) Call {
	return in.fill(flatCollective(sched.Broadcast, nil, src, op.Op{}, root))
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
	return c.with(func(m *compose.Modifiers) { m.Inbox = (*engineInbox[T])(in) })
}

func (c Call) withoutInbox() Call {
	return c.invalid("the Inbox is nil; declare a variable of its type, or use new")
}

// An engineInbox is an Inbox with the methods that the engine needs. It keeps those out of the public API.
type engineInbox[T any] Inbox[T]

func (in *engineInbox[T]) Elem() *element.Type { return element.Of[T]() }

func (in *engineInbox[T]) Self() []byte { return element.Bytes(unsafe.Slice(in, 1)) }

func (in *engineInbox[T]) Memory() []byte { return element.Bytes(in.Data[:cap(in.Data)]) }

func (in *engineInbox[T]) Reset(bytes int, fresh bool) {
	if total := in.count(bytes); fresh || in.Data == nil || total > cap(in.Data) {
		in.Data, in.Parts, in.Sources = make([]T, total), nil, nil // the caller may have kept the old ones
	}
	in.Data, in.Parts, in.Sources = in.Data[:0], in.Parts[:0], in.Sources[:0]
}

func (in *engineInbox[T]) Add(source, bytes int) []byte {
	start := len(in.Data)
	in.Data = in.Data[:start+in.count(bytes)]
	part := slices.Clip(in.Data[start:])
	in.Parts, in.Sources = append(in.Parts, part), append(in.Sources, source)
	return element.Bytes(part)
}

func (in *engineInbox[T]) count(bytes int) int { return bytes / int(unsafe.Sizeof(*new(T))) }

// Exchange sends parts[i] to rank to[i], and fills the inbox with whatever is sent
// to this rank, which need not know the senders. It is a collective, so a rank with nothing to send calls it too.
//
// The ranks may be listed in any order, each at most once. Empty parts, and one for this rank, are delivered like others.
// The call keeps its own copy of both lists, so a prepared one always has the same destinations and lengths.
//
// [Call.Using] forces one of the protocols that algo.For("sparse") lists. All give the same result.
func (in *Inbox[T]) Exchange(to []int, parts [][]T) Call {
	c := collective[[]T](sched.SparseExchange, nil, nil, op.Op{}, 0)
	if in == nil {
		return c.withoutInbox()
	}
	c.call.Extra = sparse.NewExtra(to, partsOf(parts, c.call.Elem))
	c.call.Extra.Inbox = (*engineInbox[T])(in)
	return c
}

// SparseReduceScatter contributes parts[i] to rank to[i], and combines into dst what ranks contribute to this one.
// The lists are as in [Inbox.Exchange]. Every part, and the dst of every rank, must have the same length.
//
// If contributed is not nil, it is set to whether any rank contributed to this one. If none did, dst stays unchanged.
// [op.Avg] is the mean over those that did. dst may overlap the parts.
func SparseReduceScatter[T any](dst []T, contributed *bool, to []int, parts [][]T, o op.Op) Call {
	c := collective(sched.SparseReduceScatter, dst, nil, o, 0)
	c.call.Extra = sparse.NewExtra(to, partsOf(parts, c.call.Elem))
	c.call.Extra.Flag = contributed
	return c
}
