package engine

import (
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/share"
)

// A message in allocated or registered memory is lent to a peer on the same host: its offer says where it lies,
// and the receiver reads it there. A receiver that cannot do so asks for it in the usual way.

const (
	// minLent is the shortest message for which the saved copy is worth a wait for the answer.
	minLent = 128 << 10
	// minLentRegistered is the shortest that is worth the kernel's pinning its pages.
	minLentRegistered = 512 << 10
	// borrowStep is how much is read in one turn.
	borrowStep = 256 << 10
)

// A reach is what a peer can read in place. It starts as the most, and drops below any kind that the peer fails to read.
type reach uint8

const (
	reachNothing reach = iota
	reachAllocated
	reachRegistered
)

// lends reports whether a send is worth lending, and whether from allocated memory only. A long one waits for an answer
// anyway. A short one of the user's must not, and a collective's had better not where the peer is waiting for a core.
// A reduction gains nothing from memory that it cannot map.
func (e *Engine) lends(p *peer, c *Call, size int) (ok, mappedOnly bool) {
	worthwhile := size > e.limits.eager || size >= minLent && c.Collective != 0 && !e.Crowded
	if !worthwhile || p.reach == reachNothing || !e.Lender.Any() {
		return false, false
	}
	return true, p.reach == reachAllocated || c.Collective.Reduces() || size < minLentRegistered
}

func (e *Engine) wouldLend(p *peer, c *Call, data []byte) bool {
	ok, mappedOnly := e.lends(p, c, len(data))
	return ok && e.Lender.Covers(data, mappedOnly)
}

// lend makes a message's note the next payload, if it can be lent.
func (e *Engine) lend(p *peer, a *action) bool {
	ok, mappedOnly := e.lends(p, &a.task.call, len(a.buf))
	if ok {
		if a.loan, ok = e.Lender.Lend(a.buf, mappedOnly, &p.note); ok {
			p.body = p.note[:]
		}
	}
	return ok
}

func (a *action) endLoan() {
	if a.loan != (share.Loan{}) {
		a.loan.End()
		a.loan = share.Loan{}
	}
}

// onTaken ends a send that has been read in place, or the offer of one that has met a runner.
func (e *Engine) onTaken(p *peer, offer uint64) {
	if a := p.offered.takeOffer(offer); a != nil {
		p.unanswered--
		a.endLoan()
		if a.task.call.is(meets) {
			a.task.runner.onTaken(offer)
		}
		e.finish(a)
	}
}

// onDeclined sends the data of a loan that the peer could not read.
func (e *Engine) onDeclined(p *peer, offer uint64) {
	a := p.onAccept(offer)
	if a == nil {
		return
	}
	p.reach = min(p.reach, reachAllocated)
	if e.Lender.Covers(a.buf, true) {
		p.reach = reachNothing
	}
	if !e.declined {
		e.declined = true
		go e.Log.Info("a peer cannot read this rank's buffers in place, so they are copied", zap.Int("peer", p.rank))
	}
}

// borrow reads the next stretch of the first message that p has lent, and reports whether there was one.
func (e *Engine) borrow(p *peer) bool {
	a := p.borrowing.head
	if a == nil || e.fault != nil {
		return false
	}
	var err error
	if len(a.buf) == 0 {
		a.done = a.size // it did not suit its receive
	} else if err = e.readLent(p, a); err == nil && a.done < a.size {
		p.reportReading()
		return true
	}
	// A loan ends early only when its team has failed, and this rank will hear of that.
	spoilt := err != nil || p.viewing && !p.view.Valid()
	p.endBorrowing()
	p.borrowing.pop()
	if spoilt {
		a.done = 0
		p.answer(a, frameDeclined)
	} else {
		p.answer(a, frameTaken)
	}
	return true
}

// reportReading shows now and then that the loans in hand are moving, lest a cancelled one be taken for stuck.
func (p *peer) reportReading() {
	if len(p.notices) > 0 || time.Since(p.reported) < cancelGrace/5 {
		return
	}
	p.reported = time.Now()
	for a := p.borrowing.head; a != nil; a = a.next {
		a.beats++
		p.notices = append(p.notices, header{kind: frameReading, key: a.offer})
	}
}

func (p *peer) onReading(offer uint64) {
	if a := p.offered.find(func(a *action) bool { return a.offer == offer }); a != nil {
		a.beats++
	}
}

func (e *Engine) readLent(p *peer, a *action) (err error) {
	if !p.viewing {
		if p.view, err = e.borrower.Open(a.note, a.size); err != nil {
			return err
		}
		p.viewing = true
	}
	end := min(a.done+borrowStep, a.size)
	if lent := p.view.Bytes(); lent != nil {
		a.absorb(lent[a.done:end])
		return nil
	}
	if len(a.operand) > 0 {
		return errBadFrame
	}
	err = p.view.Read(a.buf[a.done:end], a.done)
	a.done = end
	return err
}

func (p *peer) endBorrowing() {
	if p.viewing {
		p.view.Close()
		p.viewing = false
	}
}
