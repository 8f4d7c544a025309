package p2p

import (
	"slices"

	"github.com/tutti/tutti/internal/link/arena"
)

// Between ranks of one host, the receiver of a long message may copy it straight out of the sender's buffer. That is one
// copy instead of two, but the kernel's is slower, and the ring's two run on two cores at once. It wins only if the
// receiver is sending too, and the two cores share no cache.
const (
	minFetch, maxFetch = 384 << 10, 2 << 20
	// One in so many messages goes through the ring anyway, which thereby finds out if the cores have moved.
	loansPerTrial = 16
)

// lend returns what the peer needs to fetch a buffer, if that may pay.
func (p *peer) lend(buf []byte) (loan arena.Loan) {
	e := p.endpoint
	if len(buf) < minFetch || len(buf) > maxFetch || e.Oversubscribed || !p.mayShare() {
		return loan
	}
	p.out.long++
	if p.out.long%loansPerTrial != 0 && p.conn.link.(ringLink).Far() && e.createArena() {
		loan = e.multicaster.arena.Lend(buf)
	}
	return loan
}

// lends reports whether the last offer to the peer is open, and came with a loan. A rank that has to stream its own message
// would hold that up by fetching.
func (p *peer) lends() bool { return p.out.offered.len > 0 && p.out.loan.Address != 0 }

// mayFetch reports whether a receive could take an offer by fetching it.
func (p *peer) mayFetch(r *Request, v *Envelope) bool {
	return v.loan.Address != 0 && p.arena != nil && !r.Absorbs && !r.Uncached && v.Size > 0 && len(r.Buf) >= v.Size
}

// fetch answers the offers that came with loans. That has waited for a poll, since a program often starts its send just
// after its receive.
func (p *peer) fetch() (moved bool) {
	for p.in.lent.Len() > 0 && p.conn.link != nil {
		r := p.in.lent.Pop()
		if slices.ContainsFunc(p.endpoint.active, (*peer).lends) && p.arena.Fetch(r.Buf[:r.size], r.loan) {
			r.done = r.size
			p.answer(r, frameFetched)
		} else {
			p.answer(r, frameCTS)
		}
		moved = true
	}
	return moved
}
