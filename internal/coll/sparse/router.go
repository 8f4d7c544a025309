package sparse

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/engine/call"
)

// A router moves messages along Bruck's paths: by one hop for each digit of their distance, the lowest digit first.
// In each phase a rank sends one packet along every hop, even an empty one, so nobody need ask who will send.
//
// A packet is a series of messages. Each is its destination, source and length as varints, and then its data if that is inline.
type router struct {
	phase
	held      []message
	maxInline int // the longest data that goes with its header

	sizes   []int
	packets [][]byte
}

func (r *router) begin(t call.Task, radix, maxInline int) {
	r.phase, r.maxInline = firstPhase(t, radix), maxInline
}

func (r *router) end() { r.held, r.packets = emptied(r.held), emptied(r.packets) }

func (r *router) inlineData(m *message) []byte {
	if m.size > r.maxInline {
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
			size := numberSize(m.to) + numberSize(m.from) + numberSize(m.size) + len(r.inlineData(m))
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
			r.packets[hop] = append(appendNumbers(r.packets[hop], m.to, m.from, m.size), r.inlineData(&m)...)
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
			if m.size <= r.maxInline {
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

// A phase is one of log_r p rounds, in which ranks send round the ring over the distances that are one digit in radix r.
// After all of them, every rank has heard from every other, through those between.
type phase struct {
	rank, size  int
	radix, unit int
}

func firstPhase(t call.Task, radix int) phase {
	return phase{rank: t.Group().Rank, size: t.Group().Size, radix: max(min(radix, t.Group().Size), 2), unit: 1}
}

func (f *phase) advance() { f.unit = f.nextUnit() }

// nextUnit stops at the number of ranks, so that it cannot overflow.
func (f *phase) nextUnit() int {
	if f.radix > f.size/f.unit {
		return f.size
	}
	return f.unit * f.radix
}

func (f *phase) isPastLast() bool { return f.unit >= f.size }

func (f *phase) isLast() bool { return f.nextUnit() >= f.size }

// hops returns how many ranks this one sends to in the phase, and hears from. Hop i is i+1 units long.
func (f *phase) hops() int { return min(f.radix-1, (f.size-1)/f.unit) }

func (f *phase) ahead(hop int) int { return (f.rank + (hop+1)*f.unit) % f.size }

func (f *phase) behind(hop int) int { return (f.rank + f.size - (hop+1)*f.unit) % f.size }

// hopToward returns the hop that a message for a rank takes in this phase, or -1 if it stays.
func (f *phase) hopToward(to int) int { return (to+f.size-f.rank)%f.size/f.unit%f.radix - 1 }
