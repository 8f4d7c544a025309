package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/ranklist"
)

const (
	// ticksToCheck is how long a collective stands still before its rank asks whether the others are in the same one.
	ticksToCheck = 4
	// stallSurveyWithin is how long that waits for answers, and stallTurns how long the ranks' turns at asking last in all.
	stallSurveyWithin, stallTurns = 2 * time.Second, tickEvery - 50*time.Millisecond
)

// A stall is how long a request has stood still.
type stall struct {
	stillTicks int // counting the tick that first saw it so
	mark       movement
	warnAt     int
	compared   bool // with the other ranks' calls, by some rank
	overheard  bool // another rank is finding out who has missed its deadline
	awaited    bool // the program has come to wait for it, or polls it
}

// inquiries is what a team knows of the surveys that its members have made.
type inquiries struct {
	disputed *survey
	// The ticks of the last stall warnings. One of a receive, which may be meant to wait, must not hide one of a collective.
	warnedAt, warnedOfCollectiveAt int
	stalled                        *task // working memory of checkStalls
}

// overhear spares this rank a survey that another is making.
func (t *Team) overhear(q question) {
	switch task := t.engine.taskAt(t.id, q.Seq); {
	case q.Why == forWarning:
		t.warnedAt, t.warnedOfCollectiveAt = t.engine.ticks, t.engine.ticks
	case q.Why == forMessageWarning:
		t.warnedAt = t.engine.ticks
	case task == nil || task.round != q.Round:
	case q.Why == forAgreement:
		task.request.compared = true
	case q.Why == forDeadline:
		task.request.overheard = true
	}
}

func (e *Engine) checkStalls() {
	var teams []*Team
	for _, r := range e.requests {
		if mark := r.movement(); r.stillTicks == 0 || mark != r.mark {
			r.stillTicks, r.mark, r.warnAt, r.compared = 0, mark, ticksIn(e.Stall), false
		}
		r.stillTicks++
		if r.team.fault != nil {
			continue
		}
		team := r.team
		if e.Stall > 0 && r.stillTicks > r.warnAt && r.stalledTask() != nil {
			r.warnAt *= 2
			e.whenStill(r, func() {
				if t := r.stalledTask(); t != nil {
					t.warn()
				}
			})
		}
		for _, task := range r.tasks {
			// Only a team's oldest is compared, since thousands may be waiting behind it.
			if r.stillTicks <= ticksToCheck || !task.collective || task.left == 0 {
				continue
			}
			if team.stalled == nil {
				teams = append(teams, team)
			}
			if team.stalled == nil || task.seq < team.stalled.seq {
				team.stalled = task
			}
		}
	}
	for _, team := range teams {
		if r := team.stalled.request; !r.compared {
			e.whenStill(r, r.compare)
		}
		team.stalled = nil
	}
}

// stalledTask returns the call to name if the request stands still, or nil if it may. A wait for other requests has those named.
func (r *Request) stalledTask() *task {
	for _, t := range r.tasks {
		if t.left > 0 && !t.idle && t.call.Kind < detach && (r.awaited || t.collective) {
			return t
		}
	}
	return nil
}

// whenStill calls f in this rank's turn, if the request has not moved by then.
func (e *Engine) whenStill(r *Request, f func()) {
	team, mark := r.team, r.mark
	e.later(team.turnAmong(stallTurns), func() {
		if r.pending > 0 && r.team == team && r.stillTicks > 0 && r.movement() == mark && team.fault == nil {
			f()
		}
	})
}

// compare finds ranks that disagree in such a way that no message passes between them.
func (r *Request) compare() {
	if t := r.collective(); t != nil && !r.compared {
		r.compared = true
		own := t.describe()
		t.team.ask(t.team.others(), t.question(forAgreement), stallSurveyWithin, func(s *survey) { s.checkAgreement(own) })
	}
}

// warn logs a stall, unless another member has since it began.
func (t *task) warn() {
	team, e, still := t.team, t.team.engine, t.request.stillTicks-1
	q, last := t.question(forMessageWarning), team.warnedAt
	if t.collective {
		q.Why, last = forWarning, team.warnedOfCollectiveAt
	}
	if !e.Log.Core().Enabled(zap.WarnLevel) || last > 0 && e.ticks-last < max(still/2, 2) {
		return
	}
	team.overhear(q)
	fields := []zap.Field{zap.String("call", t.describe()), zap.Stringer("for", time.Duration(still)*tickEvery)}
	collective, awaited, own := t.collective, t.awaited(), e.history.lastCalls(team.id)
	team.ask(team.others(), q, stallSurveyWithin, func(s *survey) {
		late, silent := s.absent()
		if collective && len(late) > 0 {
			fields = append(fields, zap.String("absent", ranklist.Format(late)))
		} else if awaited != NoPeer {
			fields = append(fields, zap.Int("waitingFor", awaited))
		}
		if len(silent) > 0 {
			fields = append(fields, zap.String("notAnswering", ranklist.Format(silent)))
		}
		s.answers[team.Rank] = answer{ID: s.ID, Calls: own}
		e.warnAside("a call has stalled", append(fields, zap.Strings("lastCalls", s.lastCalls()))...)
	})
}

// lastCalls lists each rank's, with those that are alike on one line. The rarest come first, since they tell most.
func (s *survey) lastCalls() (lines []string) {
	const most = 32
	ranksByCalls := map[string][]int{}
	for _, rank := range slices.Sorted(maps.Keys(s.answers)) {
		calls := strings.Join(s.answers[rank].Calls, "; ")
		if s.answers[rank].ID == 0 {
			calls = "closed"
		} else if calls == "" {
			calls = "none"
		}
		ranksByCalls[calls] = append(ranksByCalls[calls], rank)
	}
	for _, calls := range slices.SortedFunc(maps.Keys(ranksByCalls), func(a, b string) int {
		x, y := ranksByCalls[a], ranksByCalls[b]
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x[0], y[0]))
	}) {
		lines = append(lines, ranklist.Format(ranksByCalls[calls])+": "+calls)
	}
	return lines[:min(len(lines), most)]
}
