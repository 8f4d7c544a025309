package sparse

import (
	"math"

	"github.com/tutti/tutti/internal/sched"
)

// The Bruck protocols route a header for every message. Short data goes inline with it, and the rest directly to its destination.

// maxInline returns the length of the longest message that goes inline, or -1 if none does.
func (x *exchange) maxInline() int {
	switch x.protocol.Kind {
	case sched.ByBruck:
		return 512
	case sched.ByBruckInline:
		return math.MaxInt
	}
	return -1
}

func (x *exchange) isInline(size int) bool { return size <= x.maxInline() }

func startRouting(x *exchange) state {
	x.router.begin(x.task, x.protocol.Radix, x.maxInline())
	x.router.held = append(x.router.held, x.outgoing...)
	return forward(x)
}

func forward(x *exchange) state {
	if x.router.isPastLast() {
		x.incoming = append(x.incoming, x.router.held...)
		return deliver(x)
	}
	x.router.forward(x.task)
	if x.router.isLast() {
		// Sent behind the last packets, the data arrives when its receive is posted, and so skips the unexpected queue.
		for _, m := range x.outgoing {
			if !x.isInline(m.size) {
				x.task.Send(m.to, x.tag, m.data)
			}
		}
	}
	return collect
}

func collect(x *exchange) state {
	if err := x.router.collect(x.task.Arrivals()); err != nil {
		return x.fail(err)
	}
	return forward(x)
}
