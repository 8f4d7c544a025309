package p2p

import (
	"errors"
	"io"
	"slices"

	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/link/arena"
	"github.com/tutti/tutti/internal/link/linkio"
)

// framesPerTurn bounds the work on one link before the others, and the caller's context, get a look.
const framesPerTurn = 16

// A peer is this rank's state for one other rank, or for itself.
type peer struct {
	endpoint *Endpoint
	rank     int // in the job
	conn     conn
	arena    *arena.Reader // nil unless this rank reads the peer's
	credit   credit
	flight   flight
	queues   queues
	out      outbound
	in       inbound
	requests int // that are waiting for it

	goroutineDriven bool  // as its link says
	active          bool  // it is in the endpoint's list
	heard           bool  // something has come since the last look
	deaf            bool  // it reads no more, so its link is only to be drained
	err             error // why there is no link, and will be none
	unreported      bool  // the host has yet to hear that err holds something up

	bulk bulk
}

// attend sees to it that whatever is outstanding with the peer will be done, or will be reported to the host.
func (p *peer) attend() {
	if p.conn.link == nil {
		p.unreported = p.err != nil
		if p.err == nil && p.requests > 0 {
			// A receiver connects too: a link is how it learns of its peer's death if nobody else tells it.
			p.endpoint.host.Connect(p.rank)
		}
	}
	if !p.active && p.needsPolling() {
		p.active = true
		p.endpoint.active = append(p.endpoint.active, p)
	}
}

func (p *peer) needsPolling() bool {
	if p.conn.link == nil {
		return p.unreported
	}
	return p.expectsInput() || p.hasOutput() || p.in.lent.Len() > 0 || p.out.messages.Len() > 0 // even if they are held, for Quiet to see
}

// expectsInput reports whether any request needs something from the peer. If none does, its messages stay in the link,
// where the receive that comes for them can use them without a copy.
func (p *peer) expectsInput() bool {
	return p.queues.posts()+p.in.accepted.len+p.out.offered.len+p.endpoint.matcher.wildcard.posts() > 0 || p.conn.receiver != nil || p.bulk.receiver != nil || p.deaf
}

// poll moves what can be moved, and reports whether anything did.
func (p *peer) poll() (moved bool) {
	moved = p.receive(false) // first, since it may leave something to write
	moved = p.fetch() || moved
	if p.flush() {
		moved = true
		p.endpoint.host.Resume()
	}
	if p.bulk.err != nil || p.bulk.alone != nil {
		moved = p.endIfStranded() || moved
	}
	if p.unreported {
		moved, p.unreported = true, false
		p.endpoint.host.Broken(p.rank, p.err)
	}
	return moved
}

func (p *peer) end(err error) {
	_ = p.drainArena() // err says enough
	p.endpoint.multicaster.forget(p.rank)
	linkio.Drop(p.link())
	p.bulk.link, p.bulk.remote, p.bulk.alone = nil, nil, nil
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("its link has closed")
	}
	p.conn.link, p.err, p.deaf = nil, err, true
	p.attend()
}

// abort takes a request out of wherever the peer holds it.
func (p *peer) abort(r *Request) {
	if w := p.endpoint.multicaster.arena; w != nil && r.offers == &p.out.offered {
		w.Recall()
	}
	r.dequeue()
	p.conn.forget(r)
	p.bulk.forget(r)
	p.requests--
	r.peer = nil
}

// pending returns the requests that are waiting for the peer. Some may be listed twice.
func (p *peer) pending() []*Request {
	var all []*Request
	for _, x := range [...]*index[*Request]{&p.queues.posted[0], &p.queues.posted[anyTag], &p.in.accepted, &p.out.offered} {
		all = x.appendTo(all)
	}
	for _, queue := range [...]*list.List[*Request]{&p.in.lent, &p.in.answering, &p.out.messages, &p.out.steps, &p.out.pipelined, &p.out.early, &p.out.streaming} {
		all = slices.AppendSeq(all, queue.All)
	}
	return slices.DeleteFunc(append(all, p.conn.receiver, p.conn.sender, p.bulk.receiver, p.bulk.sender), func(r *Request) bool { return r == nil })
}
