package p2p

import (
	"slices"
	"time"

	"github.com/tutti/tutti/internal/link/arena"
)

// Between ranks of one host, the receiver of a long message may copy it straight out of the sender's buffer. That is one
// copy instead of two, but the kernel's is slower, and the ring's two run on two cores at once. So it can win only if the
// receiver is sending too, or cores are short. Whether it then does depends on the caches, and is found by timing both ways.
const (
	// MinFetch is the shortest message for which a single copy makes up for a rendezvous.
	MinFetch, maxFetch = 128 << 10, 8 << 20
	// Of so many messages, one goes each way whatever the times, since threads move.
	trialEvery = 32
	// minTimed is the shortest copy that is worth a look at the clock.
	minTimed = 16 << 10
)

// A pace is the nanoseconds that a byte has lately taken, or 0.
type pace float32

// record counts a copy that began at a time. The pace falls at once but rises slowly, since an interrupt or a page fault can spoil one.
func (p *pace) record(began time.Time, bytes int) {
	if bytes < minTimed {
		return
	}
	if latest := pace(time.Since(began)) / pace(bytes); *p == 0 || latest < *p/2 {
		*p = latest
	} else {
		*p += (min(latest, 2**p) - *p) / 8
	}
}

// paces are those of a rank's copies to and from the other ranks of its host.
type paces struct{ write, read, fetch pace }

// favourFetch reports whether the nth long message to a peer is to be fetched.
func (p *paces) favourFetch(n uint) bool {
	switch n % trialEvery {
	case 0:
		return false
	case trialEvery / 2:
		return true
	}
	return p.fetch <= p.write+p.read
}

// lend returns what the peer needs to fetch a buffer, if that may pay.
func (p *peer) lend(buf []byte) (loan arena.Loan) {
	e := p.endpoint
	if len(buf) < MinFetch || len(buf) >= maxFetch || p.conn.paces == nil || !p.mayShare() {
		return loan
	}
	p.out.long++
	if e.paces.favourFetch(p.out.long) && e.createArena() {
		loan = e.multicaster.arena.Lend(buf)
	}
	return loan
}

// lends reports whether the last offer to the peer is open, and came with a loan. A rank that has to stream its own message
// would hold that up by fetching.
func (p *peer) lends() bool { return p.out.offered.len > 0 && p.out.preface.kind == frameLoan }

// mayFetch reports whether a receive could take an offer by fetching it.
func (p *peer) mayFetch(r *Request, v *Envelope) bool {
	return v.loan.Address != 0 && p.arena != nil && !r.Absorbs && !r.Uncached && v.Size > 0 && len(r.Buf) >= v.Size
}

// fetch answers the offers that came with loans. That has waited for a poll, since a program often starts its send just
// after its receive.
func (p *peer) fetch() (moved bool) {
	for p.in.lent.Len() > 0 && p.conn.link != nil {
		r, began := p.in.lent.Pop(), time.Now()
		busy := p.endpoint.Oversubscribed || r.Exchanged || slices.ContainsFunc(p.endpoint.active, (*peer).lends)
		if busy && p.arena.Fetch(r.Buf[:r.size], r.loan) {
			p.endpoint.paces.fetch.record(began, r.size)
			r.done = r.size
			p.answer(r, frameFetched)
		} else {
			p.answer(r, frameCTS)
		}
		moved = true
	}
	return moved
}
