package diag

import (
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// rollCallWithin is how long a roll call waits for a rank that does not say where it is.
	rollCallWithin = 300 * time.Millisecond
	// The ranks often share a deadline. They take turns over this time, so that one roll call serves all.
	rollCallTurn, rollCallTurns = 2 * time.Millisecond, 40 * time.Millisecond
)

// A Deadline says that one has passed for a request with a collective in progress. A roll call finds out who has not
// arrived, and an [Expire] follows within 380 ms, unless the request ends first.
type Deadline struct{ Request Request }

func (d Deadline) handle(m *Monitor) {
	r, c, serial := d.Request, d.Request.Comm(), d.Request.State().Serial
	expired, asking := false, false
	expire := func(culprit int, finding string) {
		if !expired && r.State().Serial == serial {
			expired = true
			m.do(Expire{r, culprit, finding})
		}
	}
	m.after(rollCallWithin+2*rollCallTurns, func() {
		if !asking { // a roll call that began late, on a busy host, still gets its time
			expire(call.NoPeer, "")
		}
	})
	state := m.stateOf(c)
	if state.rollCall { // thousands of requests may share the deadline
		return
	}
	state.rollCall = true
	m.inTurn(c, min(rollCallTurns, rollCallTurn*time.Duration(c.Group().Size)), func() {
		if now := r.State(); now.Serial != serial || !now.Collective || r.Watch().overheard {
			state.rollCall = false
			return
		}
		own := r.Collective()
		asking = true
		m.ask(c, nil, Query{Why: forDeadline, Position: own.Position}, rollCallWithin, func(in *inquiry) {
			state.rollCall = false
			switch {
			case m.checkAgreement(in, own):
			case m.Disputed(c) || c.Collective(own.Seq) == nil:
				expire(call.NoPeer, "")
			default:
				expire(in.finding())
			}
		})
	})
}

// finding names the ranks that a roll call has missed, if there are any, and returns the first of them.
func (in *inquiry) finding() (culprit int, text string) {
	late, silent := in.absent()
	var findings []string
	if len(late) > 0 {
		findings = append(findings, ranklist.Format(late)+" had not arrived")
	}
	if len(silent) > 0 {
		findings = append(findings, ranklist.Format(silent)+" gave no answer, and may be stopped or cut off")
	}
	return slices.Concat(late, silent, []int{call.NoPeer})[0], strings.Join(findings, "; ")
}
