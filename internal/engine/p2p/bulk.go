package p2p

import (
	"errors"
	"io"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// maxShort is the longest message that stays on the first link once there is a bulk link.
const maxShort = 64 << 10

// A bulk is a second link to a peer on another host. It is opened when the first is full, and from then on carries the data of all offers.
// Everything that is matched stays on the first, so messages keep their order, and a short one waits behind no long one.
type bulk struct {
	conn
	remote        *linkio.Remote // which owns both links
	wanted        bool           // the first link has been full
	writes, reads bool           // a frameBulk has gone, and one has come
	held          header         // of a frame that has overtaken its RTS
	stirred       bool           // it may have input that no receive is waiting for
	err           error          // why it has ended, or takes no more
	alone         error          // why the first link has, if this one has taken its place to deliver the rest
}

// switchesToBulk reports whether the next frame is to be a frameBulk.
func (p *peer) switchesToBulk() bool {
	b := &p.bulk
	if !b.wanted || b.link == nil || !b.remote.OpenBulk() {
		return false
	}
	b.wanted, b.writes = false, true
	return true
}

// bulkIsFree reports whether the bulk link could begin a frame, and has one.
func (p *peer) bulkIsFree() bool {
	return p.bulk.writes && p.bulk.err == nil && !p.bulk.writing() && p.hasData()
}

// writeBulk is [peer.write] for the bulk link. Data waits until its RTS has left the process, which may exit once the data has.
func (p *peer) writeBulk() (moved bool) {
	b := &p.bulk
	if p.bulkIsFree() && !p.conn.writing() && !p.conn.unsent() {
		h := p.nextData(&b.conn)
		b.head = b.encode(h, 0, len(b.body))
	}
	if b.err == nil && b.writing() {
		moved, b.err = p.write(&b.conn, (*peer).hasData)
		p.deaf = b.err != nil // what the peer sent before is still to be read
	}
	return moved
}

// readBulk takes what has arrived of the bulk link's next frame, and reports whether anything had.
// A look costs a system call for each connection, so it looks only for a reason.
func (p *peer) readBulk(all bool) (found bool, err error) {
	b := &p.bulk
	switch {
	case b.link == nil || b.held.kind != 0 && uint64(b.held.key) > p.in.offers:
		return false, nil
	case b.held.kind != 0:
		found, err = true, b.onData(p)
	case all || b.stirred || p.dataDue():
		var n int
		n, err = b.read(bulkReader{p})
		if found, b.stirred = n > 0, n > 0; errors.Is(err, errHeld) {
			err = nil
		}
	}
	if err != nil && !errors.Is(err, errBadFrame) { // the first link may still have messages
		linkio.Drop(b.link)
		b.link, b.remote.Bulk, b.err = nil, nil, err
		return true, nil
	}
	p.endFrame(&b.conn)
	return found, err
}

type bulkReader struct{ *peer }

func (r bulkReader) onHeader(h header, _ int) error {
	if h.kind != frameData && h.kind != framePush {
		return errBadFrame
	}
	if r.bulk.held = h; uint64(h.key) > r.in.offers {
		return errHeld
	}
	return r.bulk.onData(r.peer)
}

// errHeld stops a read after the header.
var errHeld = errors.New("the frame has come before its offer")

func (b *bulk) onData(p *peer) error {
	h := b.held
	b.held = header{}
	return p.onData(&b.conn, h)
}

// dataDue reports whether the peer has yet to send data for an offer, or may.
func (p *peer) dataDue() bool {
	return p.in.accepted.len+len(p.in.unasked) > 0 || p.bulk.reading() || p.bulk.alone != nil && p.conn.reading()
}

// endIfStranded ends a link that cannot go on with only one of its two parts, and reports whether anything moved.
func (p *peer) endIfStranded() (moved bool) {
	switch b := &p.bulk; {
	case p.conn.link == nil:
		return false
	case b.alone != nil && !p.dataDue():
		p.end(b.alone)
	case b.err == nil || p.in.accepted.len == 0 && b.receiver == nil && (!b.writes || !p.hasData() && !b.writing()):
		return false
	case b.link != nil && p.dataDue():
		return false
	case !p.receive(true): // the peer may have closed, and left messages
		p.end(b.err)
	}
	return true
}

// outlive makes the bulk link the only one when the first has ended, if a peer that has gone may have left data in it.
// Two ranks whose first link has merely broken do not both wait: the one with a send left gives up.
func (p *peer) outlive(err error) bool {
	b := &p.bulk
	sending := p.out.offered.len > 0 || p.hasData() || b.writing()
	if !b.reads || b.link == nil || b.held.kind != 0 || errors.Is(err, errBadFrame) || sending && !errors.Is(err, io.EOF) {
		return false
	}
	linkio.Drop(p.conn.link)
	for _, r := range [...]*Request{p.conn.sender, p.conn.receiver} {
		if r != nil { // it stays unfinished until the host abandons it
			r.dequeue()
			p.out.steps.Push(&r.node, r)
		}
	}
	if m := p.conn.unexpected; m != nil { // the rest of it will never come
		p.endpoint.matcher.take(m)
		p.discard(m)
	}
	p.conn, p.deaf = b.conn, true
	*b = bulk{alone: err}
	return true
}

// watchBulk is [transport.Link.Watch] for the bulk link.
func (p *peer) watchBulk(w *transport.Waiter) {
	b := &p.bulk
	writing := b.writing() && !p.deaf && b.err == nil
	if b.link != nil && (writing || b.reads && b.held.kind == 0) {
		b.stirred = true
		b.link.Watch(w, writing && !b.draining)
		if writing && b.draining && !b.unsent() {
			w.Wake()
		}
	}
}

// link returns what must be closed.
func (p *peer) link() transport.Link {
	if p.bulk.remote != nil {
		return p.bulk.remote
	}
	return p.conn.link
}
