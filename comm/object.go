package comm

import (
	"reflect"
	"unsafe"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/object"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// MaxObjectSize is the most bytes that the encoding of one rank's object may take, 256 MiB.
const MaxObjectSize = object.MaxSize

// BroadcastObject copies the root's *value into that of every other rank.
//
// An object is an ordinary Go value, which may hold strings, slices, maps and pointers. It travels in the encoding of
// [encoding/gob], so a type that an interface holds must be registered there. The receiver's variable is replaced as a whole,
// and stays unchanged after an error. All ranks must use types with the same exported fields, or they get [ErrMismatch].
//
// If an object cannot be encoded, every rank of the call gets [ErrInvalid] with the reason, and the communicator stays usable.
// That is so if it is longer than [MaxObjectSize], has a cycle, or would lose data: in an unexported field, a channel or
// function, or a field that points to a zero number, string or slice.
func BroadcastObject[T any](value *T, root int) Call {
	return objectCall(call.Call{Collective: sched.Broadcast, Peer: root}, value, value, onlyOne)
}

// GatherObject sets the root's *all to the values of all ranks, in rank order. On other ranks all is ignored.
// [BroadcastObject] has the rules for objects.
func GatherObject[T any](all *[]T, value T, root int) Call {
	return objectCall(call.Call{Collective: sched.Gather, Peer: root}, all, &value, func(values []T) []T { return values })
}

// AllGatherObject sets every rank's *all to the values of all ranks, in rank order. [BroadcastObject] has the rules for objects.
func AllGatherObject[T any](all *[]T, value T) Call {
	return objectCall(call.Call{Collective: sched.AllGather}, all, &value, func(values []T) []T { return values })
}

// SendObject is [Send] for a value that [RecvObject] receives. [BroadcastObject] has the rules for objects.
// If the value cannot be encoded, a message with the reason goes instead, so the receive fails too.
func SendObject[T any](value T, to, tag int) Call {
	return objectCall(call.Call{Kind: call.Send, Peer: to, Tag: tag}, nil, &value, onlyOne)
}

// RecvObject is [Recv] for a value that [SendObject] has sent.
func RecvObject[T any](value *T, from, tag int) Call {
	return objectCall[T](call.Call{Kind: call.Recv, Peer: from, Tag: tag}, value, nil, onlyOne)
}

func onlyOne[T any](values []T) T { return values[0] }

// objectCall returns a call that sends *src, and sets *dst to the result for the values that it has received.
func objectCall[T, D any](c call.Call, dst *D, src *T, result func([]T) D) Call {
	t := reflect.TypeFor[T]()
	o := &compose.Object{
		Type:   &element.Type{Name: t.String(), ID: object.Shape(t)},
		Encode: func() ([]byte, error) { return object.Encode(*src) },
		Decode: func(encodings [][]byte) (_ int, err error) {
			values := make([]T, len(encodings))
			for i, data := range encodings {
				if values[i], err = object.Decode[T](data); err != nil {
					return i, err
				}
			}
			*dst = result(values)
			return 0, nil
		},
	}
	if dst != nil {
		o.Target = element.Bytes(unsafe.Slice(dst, 1))
	}
	c.Elem = element.Encoded
	return Call{c}.with(func(m *compose.Modifiers) { m.Object = o })
}
