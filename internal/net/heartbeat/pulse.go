// Package heartbeat tells a silent peer from a pause of the one that listens.
package heartbeat

import (
	"net"
	"sync/atomic"
	"time"
)

// beats is how many signs of life a peer gives within its limit.
const beats = 8

// maxGrace is how much longer a peer on this host may be silent while it is seen to compute. Word of its lag may itself be late.
const maxGrace = 2 * time.Minute

// Interval returns how often to give a sign of life to a listener with that limit.
func Interval(limit time.Duration) time.Duration { return limit / beats }

// A Listener notes signs of life. The zero value is ready.
type Listener struct {
	heard   atomic.Bool
	lag     atomic.Int64 // the peer's
	process atomic.Pointer[Process]
}

// Hear notes one. Any goroutine may call it.
func (l *Listener) Hear() { l.heard.Store(true) }

// HearLag notes the peer's [Lag].
func (l *Listener) HearLag(lag time.Duration) { l.lag.Store(int64(lag)) }

// Meet notes which process the peer is.
func (l *Listener) Meet(p Process) { l.process.Store(&p) }

func (l *Listener) cpuTime() time.Duration {
	if p := l.process.Load(); p != nil {
		return p.cpuTime()
	}
	return 0
}

// Slack returns how much later than usual an answer of the peer may be seen, as either process is busy.
func (l *Listener) Slack() time.Duration { return l.peerSlack() + waitsPerAnswer*Lag() }

func (l *Listener) peerSlack() time.Duration { return waitsPerAnswer * time.Duration(l.lag.Load()) }

// AwaitSilence returns true once there has been no sign for limit, or false when stop is closed. A limit of zero is none.
//
// It counts its own short sleeps instead of reading the clock. So time in which this process did not run, because the
// whole job was suspended or the host is overloaded, is not held against the peer. Nor is the lag of either process.
func (l *Listener) AwaitSilence(limit time.Duration, stop <-chan struct{}) bool {
	if limit == 0 {
		<-stop
		return false
	}
	var cpuTime, grace time.Duration // the peer's at the last look in this silence, and what it has earned by that
	for missed := 1; ; missed++ {
		select {
		case <-time.After(Interval(limit)):
		case <-stop:
			return false
		}
		late := time.Duration(missed-beats) * Interval(limit)
		if missed == 2 || missed%beats == 0 {
			before := cpuTime
			cpuTime = l.cpuTime()
			if missed > 2 && cpuTime-before > Interval(limit)/8 {
				grace = min(late+limit, maxGrace)
			}
		}
		overdue := late >= max(grace, l.peerSlack())
		if overdue {
			CatchUp(l.heard.Load)
		}
		if l.heard.Swap(false) {
			missed, grace = 0, 0
		} else if overdue {
			return true
		}
	}
}

// A Conn takes any bytes that it reads for a sign of life.
type Conn struct {
	net.Conn
	Hear func()
}

func (c Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.Hear()
	}
	return n, err
}
