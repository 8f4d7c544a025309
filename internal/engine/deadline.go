package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/base/ranklist"
)

const (
	// rollCallWithin is how long a collective goes on past its deadline if some rank does not say where it is.
	rollCallWithin = 300 * time.Millisecond
	// The ranks often share a deadline. They take turns over this time, so that one roll call serves all.
	rollCallTurn, rollCallTurns = 2 * time.Millisecond, 40 * time.Millisecond
)

// callRoll finds out who has not arrived at a collective whose deadline has passed, and then gives it up.
func (e *Engine) callRoll(ctx context.Context, t *task) {
	r, team := t.request, t.team
	var grace *time.Timer
	current := func() bool { return r.grace == grace && team.fault == nil }
	grace = e.later(rollCallWithin+2*rollCallTurns, func() {
		if current() {
			e.cancelNow(ctx, r)
		}
	})
	r.grace = grace
	e.later(team.turnAmong(min(rollCallTurns, rollCallTurn*time.Duration(team.Size))), func() {
		if !current() || t.left == 0 || r.overheard {
			return
		}
		own := t.describe()
		team.ask(team.others(), t.question(forDeadline), rollCallWithin, func(s *survey) {
			s.checkAgreement(own)
			if current() && t.left > 0 && team.disputed == nil {
				t.failLate(ctx, s)
			}
			if current() {
				e.cancelNow(ctx, r)
			}
		})
	})
}

// failLate gives up a collective for the ranks that a roll call has missed, if there are any.
func (t *task) failLate(ctx context.Context, s *survey) {
	if e := t.team.engine; e.loss != nil {
		e.failForLoss()
		return
	}
	late, silent := s.absent()
	var findings []string
	if len(late) > 0 {
		findings = append(findings, ranklist.Format(late)+" had not arrived")
	}
	if len(silent) > 0 {
		findings = append(findings, ranklist.Format(silent)+" gave no answer, and may be stopped or cut off")
	}
	if findings == nil {
		return
	}
	culprit, text := append(late, silent...)[0], strings.Join(findings, "; ")
	t.record(culprit, fmt.Errorf("%w: %s", whileWaiting(ctx, NoPeer), text))
	t.team.failAll(Notice{Culprit: culprit, Class: TimedOut, Text: fmt.Sprintf("rank %d gave up its %s, as %s", t.team.Rank, t.name(), text)})
}
