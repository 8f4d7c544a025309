package diag

import (
	"time"

	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// ticksToConfirm is how long a link may stay silent after its other end has been asked to look at it.
	ticksToConfirm = 4
	// waitsPerLink is how often the goroutines that make a link may have to wait for a processor, at each end.
	waitsPerLink = 16
)

// silence is how long a link that calls are waiting on has brought nothing.
type silence struct {
	ticks  int
	failAt int // the value of ticks at which the link is given up, once its other end is known to be running
}

// checkSilence finds a link that has fallen silent between two ranks that both run. The bootstrap service finds stopped ranks.
func (m *Monitor) checkSilence() {
	if m.cfg.Silence == 0 {
		return
	}
	before, world, limit := m.silent, m.view.Comm(0), max(ticksIn(m.cfg.Silence), 2)
	m.silent = map[int]silence{}
	for rank, linked := range m.view.Silent {
		s := before[rank]
		s.ticks++
		m.silent[rank] = s
		switch {
		case s.ticks == s.failAt:
			why := "their link has been silent for %v"
			if !linked {
				why = "no link could be made within %v; look for a firewall between them"
			}
			m.do(Fail{world, call.Lost.Blame(rank, "rank %d is out of reach from rank %d: "+why, rank, m.cfg.Rank, m.cfg.Silence)})
		case s.ticks == limit/2 && linked:
			m.do(Ping{Rank: rank})
		case s.ticks%limit == 0 && s.failAt == 0:
			// A rank that is held up in the user's reduction answers neither, and is not to blame.
			m.ask(world, []int{rank}, Query{Why: forLink}, m.cfg.Silence, func(in *inquiry) { m.confirmSilence(rank, limit, in) })
		}
	}
}

func (m *Monitor) confirmSilence(rank, limit int, in *inquiry) {
	s := m.silent[rank]
	reply, replied := in.replies[rank]
	// While either process lags, it is asked again. Its lag may be a short burst.
	if overdue := time.Duration(s.ticks-limit) * TickEvery; replied && s.failAt == 0 && overdue >= waitsPerLink*(reply.Lag+m.cfg.Lag()) {
		m.silent[rank] = silence{s.ticks, s.ticks + ticksToConfirm + 1}
	}
}
