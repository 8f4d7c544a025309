package p2p

import (
	"math"

	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/link/arena"
)

const (
	// maxUnexpected is how many messages and offers a peer may leave unreceived. One that sends more breaks the limits
	// on offers, and is cut off.
	maxUnexpected = 2 * maxAllOffers
	// maxSpareMessages bounds what an endpoint keeps for reuse.
	maxSpareMessages = 1 << 14
)

// inbound is the rendezvous with one peer, on the receiving side.
type inbound struct {
	lent      list.List[*Request] // receives that may fetch their data
	answering list.List[*Request] // receives whose CTS is still to be sent
	accepted  index[*Request]     // receives that are waiting for the data of an offer, by offer
	unasked   map[uint64]*message // unexpected offers whose data may come without a CTS: starved ones and early ones
	early     early               // of the next RTS
	loan      arena.Loan          // of the next RTS
	offers    uint64              // seen so far
}

// Probe shows r the oldest unexpected message that it wants from a rank of the job or from AnySource, and reports
// whether there was one. The owner may take it.
func (e *Endpoint) Probe(rank int, r *Request) bool {
	var source *queues
	r.pattern, r.done = anySource, 0
	if rank != AnySource {
		r.pattern, source = 0, &e.peer(rank).queues
	}
	if r.AnyTag {
		r.pattern |= anyTag
	}
	messages := e.matcher.messagesFor(source, r)
	if messages == nil {
		return false
	}
	if r.Watch {
		for m := range messages.All {
			r.Owner.Match(m.Envelope)
		}
		return false
	}
	if m := messages.First(); r.Owner.Match(m.Envelope) {
		p := e.peers[m.Source]
		p.deliver(r, m)
		p.flush()
		p.attend()
	}
	return true
}

// Post leaves a receive to wait for its message, once [Endpoint.Probe] has found none.
func (e *Endpoint) Post(rank int, r *Request) {
	if rank != AnySource {
		p := e.peers[rank]
		r.peer = p
		p.requests++
		e.matcher.post(&p.queues, r)
		p.attend()
		return
	}
	// A wildcard has every link polled, but makes none: the sender does. The first to be polled wins, so they take turns at that.
	e.matcher.post(nil, r)
	e.wildcardTurn++
	for i := range uint(len(e.linked)) {
		e.linked[(e.wildcardTurn+i)%uint(len(e.linked))].attend()
	}
}

// unpost takes a receive out of the matcher.
func (e *Endpoint) unpost(r *Request) {
	e.matcher.unpost(r)
	if r.peer != nil {
		r.peer.requests--
		r.peer = nil
	}
}

// receive reads frames while a request expects them or, with all, while there are any. It reports whether it read anything.
func (p *peer) receive(all bool) (moved bool) {
	for range framesPerTurn {
		if p.conn.link == nil || !all && !p.expectsInput() {
			break
		}
		found, err := p.receiveMulticast()
		if !found && err == nil {
			var n int
			n, err = p.conn.read(p)
			found = n > 0
		}
		if err != nil && p.outlive(err) {
			return true
		}
		if err == nil && p.bulk.reads {
			p.endFrame(&p.conn)
			var more bool
			more, err = p.readBulk(all)
			found = found || more
		}
		if err != nil {
			p.end(err)
			return true
		}
		if !found {
			break
		}
		moved, p.heard = true, true
		p.endFrame(&p.conn)
		// The next receive must be posted before its message is read, or that would be copied to the unexpected queue.
		p.endpoint.host.Resume()
	}
	return moved
}

// endFrame finishes the receive whose last byte a link has just given, if there is one.
func (p *peer) endFrame(c *conn) {
	if r := c.endFrame(); r != nil && r.done == r.size {
		p.complete(r)
	}
}

// complete finishes a receive that has all its data, but not before its answer is written, since the rank may then close.
func (p *peer) complete(r *Request) {
	switch r.unfile(); {
	case r.node.List() == &p.in.answering:
		r.answer = frameFetched
	case p.conn.sender == r:
		p.conn.final = true
	default:
		r.finish()
	}
}

func (p *peer) onHeader(h header, credit int) error {
	size := int(h.size)
	switch {
	case !p.credit.regain(credit) || h.size > math.MaxInt || p.queues.unexpected[0].len >= maxUnexpected,
		h.kind == frameEager && (size > p.endpoint.eagerLimit || !p.credit.hold(size)),
		h.kind == frameEarly && (p.in.early.bytes != 0 || size == 0 || size > maxWindow || !p.credit.hold(size)),
		p.in.early.bytes != 0 && (h.kind != frameRTS || size < int(p.in.early.bytes)):
		return errBadFrame
	}
	if p.arena != nil { // what the peer multicast before this frame comes first
		if err := p.drainArena(); err != nil {
			return err
		}
	}
	switch h.kind {
	case frameEager:
		p.onEager(Envelope{Source: p.rank, Key: h.key, Stamp: h.Stamp, Size: size, kind: h.kind})
	case frameEarly:
		p.in.early = early{int32(size), h.key != 0}
	case frameRTS, frameStarvedRTS, frameDirectRTS:
		p.in.offers++
		p.onRTS(Envelope{Source: p.rank, Key: h.key, Stamp: h.Stamp, Size: size, Offer: p.in.offers, kind: h.kind, loan: p.in.loan, early: p.in.early})
		p.in.loan, p.in.early = arena.Loan{}, early{}
	case frameLoan:
		p.in.loan = arena.Loan{Address: h.size, Epoch: uint64(h.key)}
	case frameCTS, frameDirectCTS, frameFetched:
		return p.onCTS(h)
	case frameData, framePush:
		return p.onData(&p.conn, h)
	case frameBulk:
		if p.bulk.reads = true; p.bulk.remote == nil || p.bulk.link == nil && p.bulk.err == nil {
			return errBadFrame
		}
	case frameArena:
		p.onArena(h)
	case frameClosed:
		p.endpoint.host.Closed(p.rank, h.key.context(), h.size)
	case frameWindow:
		p.grant(size)
	case frameGrant:
		if size > maxWindow-p.credit.window {
			return errBadFrame
		}
		p.credit.window, p.credit.available = p.credit.window+size, p.credit.available+size
	case framePing:
		p.out.pongDue = true
	case frameCredit:
	default:
		return errBadFrame
	}
	return nil
}

// match returns the oldest posted receive that takes a message, or nil. Probes that are ahead of that see it too.
func (p *peer) match(v *Envelope) *Request {
	for e := p.endpoint; ; {
		r := e.matcher.receiveFor(&p.queues, v.Key)
		if r == nil {
			return nil
		}
		if r.Watch {
			r.Owner.Match(*v)
			return nil
		}
		e.unpost(r)
		if r.Owner.Match(*v) {
			p.adopt(r, v.Size)
			return r
		}
	}
}

// adopt makes a receive one that has a message from this peer.
func (p *peer) adopt(r *Request, size int) {
	r.peer, r.size = p, size
	p.requests++
}

// keep puts a message into the unexpected queue. It returns nil if the message's context has ended.
func (p *peer) keep(v *Envelope) *message {
	e := p.endpoint
	m := e.spare.Get()
	m.Envelope = *v
	if !e.matcher.keep(&p.queues, m) {
		e.spare.Put(m, maxSpareMessages)
		return nil
	}
	return m
}

func (p *peer) onEager(v Envelope) {
	if r := p.match(&v); r != nil {
		p.expectPaid(&p.conn, v.Size, r, nil)
	} else {
		p.expectPaid(&p.conn, v.Size, nil, p.keep(&v))
	}
}

// expectPaid says where the payload of a paid message goes. Only an unexpected one goes on holding its credit.
func (p *peer) expectPaid(c *conn, size int, r *Request, m *message) {
	if m != nil {
		m.data = p.endpoint.buffers.Get(size)[:0]
	} else {
		p.credit.release(size)
	}
	c.expect(size, r, m)
}

func (p *peer) onRTS(v Envelope) {
	var m *message
	if r := p.match(&v); r != nil {
		p.accept(r, &v)
	} else {
		m = p.keep(&v)
	}
	switch early := int(v.early.bytes); {
	case m == nil && early > 0:
		p.credit.release(early)
	case m != nil && early > 0:
		m.data = p.endpoint.buffers.Get(early)[:0]
		p.in.unasked[v.Offer] = m
	case m != nil && v.kind == frameStarvedRTS:
		p.credit.starve(1)
		p.in.unasked[v.Offer] = m
	}
}

// accept sees to the answer to an offer.
func (p *peer) accept(r *Request, v *Envelope) {
	r.Offer, r.loan, r.early = v.Offer, v.loan, int(v.early.bytes)
	switch {
	case r.Direct:
		p.answer(r, frameDirectCTS)
	case r.early > 0 && !v.early.answer:
		r.await(&p.in.accepted)
	case p.mayFetch(r, v):
		p.in.lent.Push(&r.node, r)
	default:
		p.answer(r, frameCTS)
	}
}

func (p *peer) answer(r *Request, kind frameKind) {
	r.answer = kind
	if kind == frameCTS {
		r.await(&p.in.accepted)
	}
	p.in.answering.Push(&r.node, r)
}

// onData acts on the header of a frameData or framePush.
func (p *peer) onData(c *conn, h header) error {
	if h.key == 0 || uint64(h.key) > p.in.offers || h.size > maxPayload {
		return errBadFrame
	}
	size, r, m := int(h.size), p.in.accepted.first(h.key), p.in.unasked[uint64(h.key)] // both nil after an abort
	if h.kind == framePush {
		return p.onPush(c, size, r, m)
	}
	misplaced := func(done, end int) bool { return size > end-done || h.Fingerprint != uint32(done/offsetUnit) }
	if r != nil && (r.node.List() != nil && r.done+size > r.early || misplaced(r.done, r.size)) || m != nil && misplaced(len(m.data), int(m.early.bytes)) {
		return errBadFrame
	}
	if m != nil && len(m.data)+size == int(m.early.bytes) {
		delete(p.in.unasked, m.Offer)
	}
	c.expect(size, r, m)
	return nil
}

func (p *peer) onPush(c *conn, size int, r *Request, m *message) error {
	switch {
	case size > p.endpoint.eagerLimit || !p.credit.hold(size), r != nil && (r.size != size || r.done > 0), m != nil && (m.Size != size || m.kind != frameStarvedRTS):
		return errBadFrame
	case r != nil:
		r.dequeue() // its CTS is no longer needed
	case m != nil:
		p.endStarving(m)
		m.kind, m.Offer = frameEager, 0
	}
	p.expectPaid(c, size, r, m)
	return nil
}

func (p *peer) endStarving(m *message) {
	delete(p.in.unasked, m.Offer)
	p.credit.starve(-1)
}

// deliver hands a receive what has arrived of an unexpected message, and redirects the rest to it.
func (p *peer) deliver(r *Request, m *message) {
	p.endpoint.matcher.take(m)
	p.adopt(r, m.Size)
	if m.kind != frameEager {
		p.accept(r, &m.Envelope)
	}
	arriving, whole := p.bringing(m), m.kind == frameEager || m.early.bytes > 0 && len(m.data) == m.Size
	if len(m.data) > 0 || whole {
		r.absorb(m.data)
	}
	p.discard(m)
	if arriving != nil {
		arriving.receiver = r
	} else if whole {
		p.complete(r)
	}
}

// bringing returns the link on which data of an unexpected message is arriving, or nil.
func (p *peer) bringing(m *message) *conn {
	switch m {
	case p.conn.unexpected:
		return &p.conn
	case p.bulk.unexpected:
		return &p.bulk.conn
	}
	return nil
}

// discard frees a message that is out of the unexpected queue, and its credit.
func (p *peer) discard(m *message) {
	switch {
	case m.held != 0:
		p.arena.Release(m.held)
		m.data, m.held = nil, 0
	case m.kind == frameEager:
		p.credit.release(m.Size)
	case m.kind == frameStarvedRTS:
		p.endStarving(m)
	case m.early.bytes > 0:
		delete(p.in.unasked, m.Offer)
		p.credit.release(int(m.early.bytes))
	}
	if c := p.bringing(m); c != nil {
		c.unexpected = nil
	}
	p.endpoint.buffers.Put(m.data)
	m.data = nil
	p.endpoint.spare.Put(m, maxSpareMessages)
}
