package diag

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// explainWithin is how long a rank that has found a mismatch waits to hear what the other side called.
	explainWithin = 2 * time.Second
	unknownCall   = "something else"
)

// A Mismatch is a message from a member that is in a different collective. It fails the communicator, once that member
// has said which. The fingerprint is the message's.
type Mismatch struct {
	Comm   Comm
	Member int
	Position
}

func (x Mismatch) handle(m *Monitor) {
	if m.Disputed(x.Comm) {
		return
	}
	own := unknownCall
	if c := x.Comm.Collective(x.Seq); c != nil {
		own = c.Text
	} else if r := m.find(Query{Why: forAgreement, Position: x.Position}); r != nil {
		own = r.asRound().Text
	}
	m.stateOf(x.Comm).dispute = m.ask(x.Comm, []int{x.Member}, Query{Why: forMismatch, Position: x.Position}, explainWithin, func(in *inquiry) {
		theirs := unknownCall
		for _, r := range slices.Backward(in.replies[x.Member].Rounds) {
			if r.Comm == in.Comm && (r.Seq == in.Seq || r.Fingerprint == in.Fingerprint) {
				theirs = r.Text
			}
		}
		m.failDifferent(x.Comm, x.Seq, own, x.Member, theirs)
	})
}

// Disputed reports whether a communicator is about to fail for a mismatch.
func (m *Monitor) Disputed(c Comm) bool { return m.comms[c] != nil && m.comms[c].dispute != nil }

// Conclude fails a disputed communicator now, without waiting for the other side.
type Conclude struct{ Comm Comm }

func (x Conclude) handle(m *Monitor) {
	if m.Disputed(x.Comm) {
		m.end(m.comms[x.Comm].dispute)
	}
}

// checkAgreement fails the communicator if a member's reply shows a call that differs from own, and reports whether it did.
func (m *Monitor) checkAgreement(in *inquiry, own *Call) bool {
	for _, rank := range slices.Sorted(maps.Keys(in.replies)) {
		for _, r := range in.replies[rank].Rounds {
			if r.Comm == in.Comm && r.Seq == in.Seq && r.Round == in.Round && !own.MayAgree(r.Fingerprint) {
				m.failDifferent(in.comm, in.Seq, own.Text, rank, r.Text)
				return true
			}
		}
	}
	return false
}

func (m *Monitor) failDifferent(c Comm, seq uint64, own string, other int, theirs string) {
	advice := "every rank must make the same collective calls in the same order, with the same length, type, reduction, root and algorithm"
	if seq&call.KeyedSeq != 0 {
		advice = "every rank must give a key to the same collective, with the same length, type, reduction, root and algorithm"
	}
	// These have uneven forms and do not reduce. A description starts with the collective's name.
	for _, name := range []string{"broadcast", "gather", "scatter", "allgather", "alltoall"} {
		if strings.HasPrefix(own, name) {
			advice += "; for lengths that differ, all must use the V form or all an Inbox"
		}
	}
	m.do(Fail{c, call.Mismatch.Blame(other, "%s is %s on rank %d, and %s on rank %d; %s", call.Nth(seq), own, c.Group().Rank, theirs, other, advice)})
}
