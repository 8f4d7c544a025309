package p2p

import (
	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/span"
	"github.com/tutti/tutti/internal/link/arena"
)

// A multicast is a collective's messages to several ranks of this host, written to the sender's arena at once.
// Each arrives as an eager message does, but needs no credit, since an unexpected one stays in the arena.
// The sender alone decides on it, and may always use the links instead. So a receive looks in both places.
// A multicast is matched before any later message on the link, but may overtake an earlier one.

// A ringLink is a built-in link through memory. A wrapper hides the method, and so goes on seeing all traffic.
type ringLink interface {
	// Ring wakes the other end if it is asleep.
	Ring()
}

// multicaster is the sending side.
type multicaster struct {
	arena  *arena.Writer // nil until the first multicast
	failed bool          // there will be none
	ranks  []int         // that have seats, by seat
	seats  []uint8       // by rank; arena.Seats for none
	pieces []arena.Piece
}

// newMulticaster seats the first ranks that are near, as each of those does.
func newMulticaster(cfg *Config) (m multicaster) {
	m.seats = make([]uint8, cfg.Size)
	for rank := range m.seats {
		m.seats[rank] = arena.Seats
		if cfg.Near(rank) && len(m.ranks) < arena.Seats {
			m.seats[rank], m.ranks = uint8(len(m.ranks)), append(m.ranks, rank)
		}
	}
	return m
}

// Include adds a rank and its data to the multicast that [Endpoint.Multicast] must send next.
func (e *Endpoint) Include(rank int, data []byte) {
	m := &e.multicaster
	m.pieces = append(m.pieces, arena.Piece{Seat: int(m.seats[rank]), Data: data})
}

// Multicast sends all those messages or none, and reports which. Their key has no context id.
// The sources are as in [arena.Writer.Write].
func (e *Endpoint) Multicast(comm uint64, key Key, stamp Stamp, sources ...span.Span) (sent bool) {
	m := &e.multicaster
	pieces := m.pieces
	m.pieces = pieces[:0]
	defer clear(pieces) // they must not keep the caller's buffers alive
	for i := range pieces {
		if pieces[i].Seat == arena.Seats {
			return false
		}
	}
	if m.seats[e.Rank] == arena.Seats || !e.createArena() {
		return false
	}
	asleep, sent := m.arena.Write(arena.Envelope{Comm: comm, Key: uint64(key), Fingerprint: stamp.Fingerprint, Ordinal: uint16(stamp.Ordinal)}, pieces, sources...)
	for seat := range asleep.All {
		if link, ok := e.peers[m.ranks[seat]].conn.link.(ringLink); ok {
			link.Ring()
		}
	}
	return sent
}

// createArena makes this rank's arena when it is first needed, and reports whether there is one.
func (e *Endpoint) createArena() bool {
	m := &e.multicaster
	if m.arena == nil && !m.failed {
		var err error
		if m.arena, err = arena.Create(e.OneProcess); err != nil {
			m.failed = true
			e.host.NoArena(e.Rank, err)
		}
		for _, p := range e.linked {
			p.offerArena()
		}
	}
	return m.arena != nil
}

// mayShare reports whether the peer and this rank may read each other's arenas.
func (p *peer) mayShare() bool {
	_, ok := p.conn.link.(ringLink)
	e := p.endpoint
	return ok && !p.deaf && p.rank != e.Rank && max(e.multicaster.seats[p.rank], e.multicaster.seats[e.Rank]) < arena.Seats
}

func (p *peer) offerArena() {
	if w := p.endpoint.multicaster.arena; w != nil && p.mayShare() {
		a := w.Address
		p.out.control = append(p.out.control, header{kind: frameArena, key: Key(a.Token), size: uint64(a.FD), Stamp: Stamp{Fingerprint: uint32(a.PID)}})
		p.attend()
	}
}

func (p *peer) onArena(h header) {
	if e := p.endpoint; p.arena == nil && p.mayShare() {
		var err error
		address := arena.Address{Token: uint64(h.key), FD: int(h.size), PID: int(h.Fingerprint)}
		if p.arena, err = arena.Open(address, int(e.multicaster.seats[e.Rank])); err != nil {
			e.host.NoArena(p.rank, err)
		}
	}
}

// forget has later messages to a rank go by its link, which knows that it reads no more.
func (m *multicaster) forget(rank int) {
	if m.arena != nil && m.seats[rank] < arena.Seats {
		m.arena.Forget(int(m.seats[rank]))
	}
}

// receiveMulticast takes the next message from the peer's arena, and reports whether there was one.
func (p *peer) receiveMulticast() (found bool, err error) {
	var m arena.Message
	if p.arena == nil || !p.arena.Ready() {
		return false, nil
	}
	if err := p.arena.Peek(&m); err != nil {
		return false, err
	}
	context, open := p.endpoint.host.Context(m.Comm)
	v := Envelope{Source: p.rank, Key: Key(m.Key).In(context), Stamp: Stamp{m.Fingerprint, Ordinal(m.Ordinal)}, Size: len(m.Data), kind: frameEager}
	if !open {
		p.arena.Discard()
	} else if r := p.match(&v); r != nil {
		if r.Uncached && !r.Absorbs && len(r.Buf) == v.Size {
			sys.Stream(r.Buf, m.Data)
			r.done = v.Size
		} else {
			r.absorb(m.Data)
		}
		p.arena.Discard()
		r.finish()
	} else if kept := p.keep(&v); kept != nil {
		kept.data, kept.held = m.Data, p.arena.Hold()
	} else {
		p.arena.Discard()
	}
	return true, nil
}

func (p *peer) drainArena() (err error) {
	for found := true; found; {
		found, err = p.receiveMulticast()
	}
	return err
}

// RecvMulticastNow is [Endpoint.RecvNow] for a message in a rank's arena. If it returns false, that must look at the link.
func (e *Endpoint) RecvMulticastNow(rank int, comm uint64, key Key, stamp Stamp, dst []byte, reduction *Reduction, spin bool) bool {
	p := e.peers[rank]
	if !p.arena.Ready() {
		waits := spin && p.conn.link != nil && !p.conn.Arrived() && p.queues.unexpected[0].at(key) == nil
		if !waits || !e.host.Spin(p, rank) || !p.arena.Ready() {
			return false
		}
	}
	var m arena.Message
	if p.arena.Peek(&m) != nil || m.Comm != comm || Key(m.Key).In(key.context()) != key ||
		m.Fingerprint != stamp.Fingerprint || Ordinal(m.Ordinal) != stamp.Ordinal || len(m.Data) != len(dst) {
		return false
	}
	if reduction == nil {
		copy(dst, m.Data)
	} else {
		reduction.Apply(dst, 0, m.Data)
	}
	p.arena.Discard()
	return true
}

// Multicasts reports whether this rank reads another's arena.
func (e *Endpoint) Multicasts(rank int) bool {
	return e.peers[rank] != nil && e.peers[rank].arena != nil
}

// Arrived implements [Source], for the link and the arena.
func (p *peer) Arrived() bool { return p.arena.Ready() || p.conn.Arrived() }
