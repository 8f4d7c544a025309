package stripe

import "time"

const (
	// MaxConns bounds the connections that a link asks for.
	MaxConns = 16
	// minGain is how much faster a link must have become by doubling its connections, to try that again.
	minGain = 1.2
	// A rate is measured over some round trips, and long enough for time slices to even out.
	roundTripsPerRate, minPeriod = 3, 20 * time.Millisecond
)

// growth decides when a link gets more connections. Nothing says whether those that it has fill the line, so it tries:
// while they are all full it doubles them, for as long as that pays.
type growth struct {
	roundTrip time.Duration
	dial      func()
	wanted    int // connections

	bytes        int       // written since began
	began, last  time.Time // the first and the latest time in this period at which all were full
	best, halved float64   // the highest rates with the connections wanted, and with half as many
}

// full is called when none of so many connections has room.
func (g *growth) full(now time.Time, conns int) {
	period := max(roundTripsPerRate*g.roundTrip, minPeriod)
	idle := now.Sub(g.last) > period
	g.last = now
	switch took := now.Sub(g.began); {
	case idle || conns < g.wanted:
	case took < period:
		return
	default:
		g.best = max(g.best, float64(g.bytes)/took.Seconds())
		if g.best > minGain*g.halved && conns < MaxConns {
			g.wanted, g.halved, g.best = min(2*conns, MaxConns), g.best, 0
			for range g.wanted - conns {
				g.dial()
			}
		}
	}
	g.began, g.bytes = now, 0
}
