package stripe

import "time"

const (
	// MaxConns bounds the connections that a link asks for.
	MaxConns = 16
	// minGain is how much faster a link must become by doubling its connections, to keep using them.
	minGain = 1.2
	// A rate is measured over some round trips, and for long enough that time slices and the sockets' buffers even out.
	roundTripsPerRate, minPeriod, minBytes = 3, 20 * time.Millisecond, 1 << 20
	// A trial lasts so many periods, of which the first only fills the new connections.
	periodsPerTrial = 3
	// After a trial that did not pay, so many periods pass before the next: twice as many each time.
	// Where one has paid before, the next may have failed by chance.
	firstRest, restAfterGain = 64, 8
)

// growth decides how many connections a link writes to. Nothing says whether those that it has fill the line, so it tries:
// while they are all full it doubles them. If that does not pay it goes back, since connections that compete slow each other.
type growth struct {
	roundTrip time.Duration
	dial      func()
	dialed    int // connections
	used      int

	bytes       int       // written since began
	began, last time.Time // the first and the latest time in this period at which all were full
	before      float64   // the rate with half as many connections, during a trial
	wait        int       // periods until the next decision
	rest        int
}

func newGrowth(roundTrip time.Duration, dial func()) growth {
	return growth{roundTrip: roundTrip, dial: dial, used: 1, rest: firstRest}
}

// connect dials the connections that are to be used, beyond so many that either end has made.
func (g *growth) connect(made int) {
	for g.dialed = max(g.dialed, made); g.dialed < g.used; g.dialed++ {
		g.dial()
	}
}

// full is called when no connection in use has room, and so many are usable.
func (g *growth) full(now time.Time, usable int) {
	period := max(roundTripsPerRate*g.roundTrip, minPeriod)
	idle := now.Sub(g.last) > 2*period
	g.last = now
	switch took := now.Sub(g.began); {
	case idle || usable < g.used:
	case took < period || g.bytes < minBytes:
		return
	default:
		g.decide(float64(g.bytes)/took.Seconds(), usable)
	}
	g.began, g.bytes = now, 0
}

func (g *growth) decide(rate float64, usable int) {
	g.wait--
	trying := g.before > 0
	switch {
	case trying && g.wait < periodsPerTrial-1 && rate > minGain*g.before, !trying && g.wait <= 0:
		if trying {
			g.before, g.rest = 0, restAfterGain
		}
		if g.used < MaxConns {
			g.used, g.before, g.wait = 2*g.used, rate, periodsPerTrial
		}
		g.connect(usable)
	case trying && g.wait == 0:
		g.used, g.before, g.wait, g.rest = g.used/2, 0, g.rest, min(2*g.rest, 1<<20)
	}
}
