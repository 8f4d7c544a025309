package diag

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// ticksToCompare is how long a collective stands still before its rank asks whether the others are in the same one.
	ticksToCompare = 4
	// stallQueryWithin is how long that waits for replies, and stallTurns how long the ranks' turns at asking last in all.
	stallQueryWithin, stallTurns = 2 * time.Second, TickEvery - 50*time.Millisecond
)

// A Watch is a monitor's state for one request. It must be zero as the request starts.
type Watch struct {
	state     State
	since     int  // the tick that first saw that state
	warnAt    int  // ticks after that
	compared  bool // with the other ranks' calls, by some rank
	overheard bool // another rank is finding out who has missed its deadline
}

func (m *Monitor) checkStalls() {
	requests, cost := m.view.Requests()
	if !m.budget.Allows(ScansPerTick, cost) {
		return
	}
	// Of each communicator, only the oldest stalled requests are acted on, since thousands may be waiting behind them.
	type duty struct {
		comm Comm
		why  Purpose
	}
	done := map[duty]bool{}
	first := func(r Request, why Purpose) bool {
		was := done[duty{r.Comm(), why}]
		done[duty{r.Comm(), why}] = true
		return !was
	}
	for r := range requests {
		w, state := r.Watch(), r.State()
		if state.Serial != w.state.Serial || state.Steps != w.state.Steps || state.Bytes != w.state.Bytes {
			w.since, w.warnAt, w.compared = m.ticks, ticksIn(m.cfg.Stall), false
		}
		w.state = state
		still := m.ticks - w.since
		if m.cfg.Stall > 0 && still >= w.warnAt && state.Stallable {
			w.warnAt *= 2
			if state.Collective && first(r, forWarning) || !state.Collective && first(r, forMessageWarning) {
				m.whileStill(r, m.warn)
			}
		}
		if still >= ticksToCompare && state.Begun && first(r, forAgreement) && !w.compared {
			m.whileStill(r, m.compare)
		}
	}
}

// whileStill calls f in this rank's turn, if the request has not moved by then.
func (m *Monitor) whileStill(r Request, f func(Request)) {
	state := r.State()
	m.inTurn(r.Comm(), stallTurns, func() {
		if r.State() == state {
			f(r)
		}
	})
}

// compare finds ranks that disagree in such a way that no message passes between them.
func (m *Monitor) compare(r Request) {
	if w := r.Watch(); !w.compared {
		w.compared = true
		own := r.Collective()
		m.ask(r.Comm(), nil, Query{Why: forAgreement, Position: own.Position}, stallQueryWithin, func(in *inquiry) { m.checkAgreement(in, own) })
	}
}

// warn reports a stall, unless another member has lately.
func (m *Monitor) warn(r Request) {
	c, stalled, still := r.Comm(), r.Stalled(), m.ticks-r.Watch().since
	q, last := Query{Why: forMessageWarning, Position: stalled.Position}, m.stateOf(c).warnedAt
	if stalled.Collective {
		q.Why, last = forWarning, m.stateOf(c).warnedOfCollectiveAt
	}
	if !m.cfg.Warns() || last > 0 && m.ticks-last < max(still/2, 2) {
		return
	}
	m.overhear(c, nil, q)
	fields := []zap.Field{zap.String("call", stalled.Text), zap.Stringer("for", time.Duration(still)*TickEvery)}
	own := m.activity(q.Comm)
	m.ask(c, nil, q, stallQueryWithin, func(in *inquiry) {
		late, silent := in.absent()
		if stalled.Collective && len(late) > 0 {
			fields = append(fields, zap.String("absent", ranklist.Format(late)))
		} else if stalled.Awaited != call.NoPeer {
			fields = append(fields, zap.Int("waitingFor", stalled.Awaited))
		}
		if len(silent) > 0 {
			fields = append(fields, zap.String("notAnswering", ranklist.Format(silent)))
		}
		in.replies[c.Group().Rank] = Reply{ID: in.ID, Calls: own}
		m.do(Warn{append(fields, zap.Strings("lastCalls", in.lastCalls()))})
	})
}

// activity returns this rank's last calls, and then the keys that it is waiting with on a communicator.
func (m *Monitor) activity(comm uint64) []string {
	calls := m.lastCalls(comm)
	if c := m.view.Comm(comm); c != nil && c.PendingKeys() != "" {
		calls = append(calls, clipped(c.PendingKeys()))
	}
	return calls
}

// lastCalls lists each rank's, with those that are alike on one line. The rarest come first, since they tell most.
func (in *inquiry) lastCalls() (lines []string) {
	const most = 32
	ranksByCalls := map[string][]int{}
	for _, rank := range slices.Sorted(maps.Keys(in.replies)) {
		calls := cmp.Or(strings.Join(in.replies[rank].Calls, "; "), "none")
		if in.replies[rank].ID == 0 {
			calls = "closed"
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
