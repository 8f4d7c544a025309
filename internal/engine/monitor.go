package engine

import (
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

const (
	// tickEvery is how often an engine looks at itself, whether or not its rank is in a call. All its patience is counted in
	// ticks and not by the clock, so that a pause of this process is not held against others.
	tickEvery = 250 * time.Millisecond
	// ticksPerSweep makes a stray message show on a rank that makes no more calls.
	ticksPerSweep = 4
	// ticksToConfirm is how long a link may stay silent after its other end has been asked to look at it.
	ticksToConfirm = 4
	// waitsPerLink is how often the goroutines that make a link may have to wait for a processor, at each end.
	waitsPerLink = 16
)

type monitor struct {
	ticker  *time.Timer
	ticks   int
	newLink bool // one has been made since the last tick
}

// quiet is how long a link that calls are waiting on has brought nothing.
type quiet struct {
	stirred    bool // since the last tick
	pongDue    bool
	quietTicks int
	failAt     int // the value of quietTicks at which the link is given up, once its other end is known to be running
}

func ticksIn(d time.Duration) int { return int((d-1)/tickEvery) + 1 }

func (e *Engine) onTick() {
	stopWarning := e.warnIfHeld()
	e.locked(func() {
		stopWarning()
		if e.fault == nil {
			e.inspect()
		}
	})
}

func (e *Engine) inspect() {
	e.ticks++
	if e.ticks%ticksPerSweep == 0 && !e.driving {
		e.sweep()
		e.rouse()
	}
	if len(e.requests) > 0 && e.fault == nil {
		e.checkStalls()
		e.partEarly()
		for _, p := range e.peers {
			if p != nil && p.rank != e.Rank && e.Silence > 0 && e.fault == nil {
				e.checkQuiet(p)
			}
		}
	}
	e.newLink = false
	if e.fault == nil {
		e.ticker.Reset(tickEvery)
	}
}

// checkQuiet finds a link that has fallen silent between two ranks that both run. The bootstrap service finds stopped ranks.
func (e *Engine) checkQuiet(p *peer) {
	awaited := p.anyAction() != nil || p.link != nil && e.listenerFor(p) != nil
	if p.stirred || !awaited || p.ended != nil || p.link == nil && e.newLink {
		p.stirred, p.quietTicks, p.failAt = false, 0, 0
		return
	}
	p.quietTicks++
	switch limit := max(ticksIn(e.Silence), 2); {
	case p.quietTicks == p.failAt:
		why := fmt.Sprintf("their link has been silent for %v", e.Silence)
		if p.link == nil {
			why = fmt.Sprintf("no link could be made within %v; look for a firewall between them", e.Silence)
		}
		e.world.failAll(Notice{Culprit: p.rank, Class: Lost, Text: fmt.Sprintf("rank %d is out of reach from rank %d: %s", p.rank, e.Rank, why)})
	case p.quietTicks == limit/2 && p.link != nil:
		p.notices = append(p.notices, header{kind: framePing})
		e.notice(p)
	case p.quietTicks%limit == 0 && p.failAt == 0:
		// A rank that is held up in the user's reduction answers neither, and is not to blame.
		e.world.ask([]int{p.rank}, question{Why: forLink}, e.Silence, func(s *survey) {
			// While either process lags, it is asked again. Its lag may be a short burst.
			a, answered := s.answers[p.rank]
			if overdue := time.Duration(p.quietTicks-limit) * tickEvery; answered && overdue >= waitsPerLink*(a.Lag+heartbeat.Lag()) && p.failAt == 0 {
				p.failAt = p.quietTicks + ticksToConfirm + 1
			}
		})
	}
}
