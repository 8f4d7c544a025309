package sparse

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/engine/call"
)

// A router moves messages along Bruck's paths: by one hop for each digit of their distance, the lowest digit first.
// In each phase a rank sends one packet along every hop, even an empty one, so nobody need ask who will send.
//
// A packet is a series of messages. Each is its destination, source and length as varints, and then its data if that rides.
type router struct {
	phase
	held    []message
	maxRide int // the longest data that goes with its header

	sizes   []int
	packets [][]byte
}

func (r *router) begin(t call.Task, radix, maxRide int) {
	r.phase, r.maxRide = firstPhase(t, radix), maxRide
}

func (r *router) end() { r.held, r.packets = emptied(r.held), emptied(r.packets) }

func (r *router) riding(m *message) []byte {
	if m.size > r.maxRide {
		return nil
	}
	return m.data
}

// forward sends this phase's packets, and asks for those that come in it.
func (r *router) forward(t call.Task) {
	hops := r.hops()
	r.sizes = slices.Grow(emptied(r.sizes), hops)[:hops]
	var total int64
	for i := range r.held {
		m := &r.held[i]
		if hop := r.hopToward(m.to); hop >= 0 {
			size := numberSize(m.to) + numberSize(m.from) + numberSize(m.size) + len(r.riding(m))
			r.sizes[hop] += size
			total += int64(size)
		}
	}
	if !call.FitsInMemory(total) {
		t.Fail(call.Invalid("%d bytes are to be forwarded at once, which this host cannot hold; send less at a time", total))
		return
	}
	memory := t.Memory(int(total))
	r.packets = emptied(r.packets)
	for _, size := range r.sizes {
		r.packets, memory = append(r.packets, memory[:0:size]), memory[size:]
	}
	r.held = slices.DeleteFunc(r.held, func(m message) bool {
		hop := r.hopToward(m.to)
		if hop >= 0 {
			r.packets[hop] = append(appendNumbers(r.packets[hop], m.to, m.from, m.size), r.riding(&m)...)
		}
		return hop >= 0
	})
	for hop, packet := range r.packets {
		t.Send(r.ahead(hop), tagPacket, packet)
	}
	for hop := range hops {
		t.Fetch(r.behind(hop), tagPacket)
	}
}

// collect takes in the phase's packets, and moves on to the next.
func (r *router) collect(packets []call.Arrival) error {
	r.advance()
	for _, packet := range packets {
		for in := (reader{rest: packet.Data}); len(in.rest) > 0; {
			m := message{to: in.number(r.size - 1), from: in.number(r.size - 1), size: in.number(math.MaxInt)}
			if m.size <= r.maxRide {
				m.data = in.bytes(m.size)
			}
			if in.bad || (m.to+r.size-r.rank)%r.size%r.unit != 0 {
				return malformed(packet.From)
			}
			r.held = append(r.held, m)
		}
	}
	return nil
}
