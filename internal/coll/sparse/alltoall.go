package sparse

import (
	"encoding/binary"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// The alltoall protocol sends every rank one more than the length of its message, or 0 for none.
// That goes directly, in one round: routing it would only be a costlier form of the Bruck protocol.

const lengthSize = 8

func sendLengths(x *exchange) state {
	lengths := x.task.Memory(lengthSize * x.task.Group().Size)
	clear(lengths)
	for _, m := range x.outgoing {
		binary.NativeEndian.PutUint64(lengths[lengthSize*m.to:], uint64(m.size)+1)
	}
	x.counts = x.task.Memory(len(lengths))
	x.task.Start(call.Call{
		Collective: sched.AllToAll, Algorithm: sched.Algorithm(algo.Pairwise), Elem: element.Of[uint64](), Dst: x.counts, Src: lengths,
	}, nil)
	return sendAfterLengths
}

func sendAfterLengths(x *exchange) state {
	x.sendAll()
	for from := range x.task.Group().Size {
		switch length := int(binary.NativeEndian.Uint64(x.counts[lengthSize*from:])); {
		case length < 0:
			return x.fail(malformed(from))
		case length > 0:
			x.incoming = append(x.incoming, message{from: from, size: length - 1})
		}
	}
	return deliver(x)
}
