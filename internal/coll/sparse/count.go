package sparse

import (
	"encoding/binary"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// The reduce-scatter and accumulate protocols tell a rank only how many messages are coming. It then watches for those.

const countSize = 4

func sumFlags(x *exchange) state {
	flags := x.task.Memory(countSize * x.task.Group().Size)
	clear(flags)
	for _, m := range x.outgoing {
		binary.NativeEndian.PutUint32(flags[countSize*m.to:], 1)
	}
	x.counts = x.task.Memory(countSize)
	x.task.Start(call.Call{Collective: sched.ReduceScatter, Op: kernel.Sum, Elem: element.Of[uint32](), Dst: x.counts, Src: flags}, nil)
	return sendAfterCount
}

// addToCounters uses a window of one number. That needs no opening fence, since a window changes only in its own rank's fence.
func addToCounters(x *exchange) state {
	var one [countSize]byte
	binary.NativeEndian.PutUint32(one[:], 1)
	for _, m := range x.outgoing {
		x.epoch.record(m.to, Access{Update: kernel.Add, Bytes: countSize}, one[:], nil)
	}
	x.counts = x.task.Memory(countSize)
	clear(x.counts)
	x.fence.begin(x.task, x.protocol.Radix, &x.epoch, x.counts, element.Of[uint32]())
	return passFence
}

func passFence(x *exchange) state {
	if x.fence.step() {
		return passFence
	}
	x.epoch.reset() // accesses this short have been copied into packets
	return sendAfterCount(x)
}

func sendAfterCount(x *exchange) state {
	x.sendAll()
	x.task.Watch(x.tag, call.NoReceipt)
	x.task.Await(int(binary.NativeEndian.Uint32(x.counts)))
	return deliverWatched
}
