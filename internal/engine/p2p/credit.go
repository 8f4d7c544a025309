package p2p

import "math/bits"

const (
	// maxEager is the longest message that may be sent before it is asked for.
	maxEager = 256 << 10
	// messageOverhead is the credit that a message costs beyond its length, for its entry in the unexpected queue.
	messageOverhead = 192
	// maxOwed keeps most of a large window usable, and maxRepaid is what a header holds.
	maxOwed, maxRepaid = 1 << 20, 1<<24 - 1
)

// credit is the flow control between this rank and one peer. It bounds the memory of unexpected messages.
//
// Each side starts with the same window, and may ask for more: see flight. A sender spends credit on each eager message. The receiver holds that credit until
// a receive takes the message, then owes it, and returns what it owes in the header of its next frame.
// So the sender's available credit, the receiver's held credit and what is on the link always add up to the window.
type credit struct {
	window    int // of this rank, as a sender
	available int // of that
	granted   int // the peer's window
	held      int // spent by the peer, and not yet returned
	owed      int // the part of held that may be returned
	starved   int // offers from the peer that are waiting for credit
}

// windowFor shares about 8 MiB among the peers of a job, in powers of two.
func windowFor(ranks int) int { return min(max((8<<20)>>bits.Len(uint(ranks-1)), 64<<10), 4<<20) }

// EagerLimit returns the length of the longest eager message in a job of so many ranks.
func EagerLimit(ranks int) int { return min(windowFor(ranks)/4, maxEager) }

func newCredit(window int) credit { return credit{window: window, available: window, granted: window} }

func cost(size int) int { return size + messageOverhead }

// covers reports whether a message can be paid for.
func (c *credit) covers(size int) bool { return cost(size) <= c.available }

func (c *credit) spend(size int) { c.available -= cost(size) }

// refund undoes spend, for a message that never left.
func (c *credit) refund(size int) { c.available += cost(size) }

// regain takes credit that the peer has returned. It refuses more than the peer can have held.
func (c *credit) regain(amount int) bool {
	if c.available+amount > c.window {
		return false
	}
	c.available += amount
	return true
}

// hold counts a message that has arrived, and reports whether the peer could pay for it.
func (c *credit) hold(size int) bool {
	c.held += cost(size)
	return c.held <= c.granted
}

// release counts a held message as taken.
func (c *credit) release(size int) { c.owed += cost(size) }

// starve counts an offer from the peer that starts (1) or stops (-1) waiting for credit.
func (c *credit) starve(change int) { c.starved += change }

// due reports whether what is owed is worth a frame of its own.
func (c *credit) due() bool {
	return c.owed >= min(c.granted/4, maxOwed) || c.owed > 0 && c.starved > 0
}

// repay returns the credit to put into a header.
func (c *credit) repay() int {
	amount := min(c.owed, maxRepaid)
	c.held, c.owed = c.held-amount, c.owed-amount
	return amount
}
