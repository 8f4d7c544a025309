package sparse

import (
	"math"

	"github.com/tutti/tutti/internal/sched"
)

// The Bruck protocols route a header for every message. Data that does not ride with it goes straight.

// maxRide returns the length of the longest message that rides, or -1 if none does.
func (x *exchange) maxRide() int {
	switch x.protocol.Kind {
	case sched.ByBruck:
		return 512
	case sched.ByBruckInline:
		return math.MaxInt
	}
	return -1
}

func (x *exchange) rides(size int) bool { return size <= x.maxRide() }

func startRouting(x *exchange) turn {
	x.router.begin(x.task, x.protocol.Radix, x.maxRide())
	x.router.held = append(x.router.held, x.outgoing...)
	return forward(x)
}

func forward(x *exchange) turn {
	if x.router.isPastLast() {
		x.incoming = append(x.incoming, x.router.held...)
		return deliver(x)
	}
	x.router.forward(x.task)
	if x.router.isLast() {
		// Behind the last packets, the data waits in its links until there is a place for it, and is not copied aside.
		for _, m := range x.outgoing {
			if !x.rides(m.size) {
				x.task.Send(m.to, x.tag, m.data)
			}
		}
	}
	return collect
}

func collect(x *exchange) turn {
	if err := x.router.collect(x.task.Arrivals()); err != nil {
		return x.fail(err)
	}
	return forward(x)
}
