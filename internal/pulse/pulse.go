// Package pulse tells a silent peer from a pause of the one that listens.
package pulse

import (
	"net"
	"sync/atomic"
	"time"
)

// beats is how many signs of life a peer gives within its limit.
const beats = 8

// busyGrace is for a peer on this host that is seen to compute. On a loaded host, word of its lag may itself be late.
const busyGrace = 10 * time.Second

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
func (l *Listener) Slack() time.Duration {
	return waitsPerAnswer * (time.Duration(l.lag.Load()) + Lag())
}

// AwaitSilence returns true once there has been no sign for limit, or false when stop is closed. A limit of zero is none.
//
// It counts its own short sleeps instead of reading the clock. So time in which this process did not run, because the
// whole job was suspended or the host is overloaded, is not held against the peer. Nor is the [Listener.Slack].
func (l *Listener) AwaitSilence(limit time.Duration, stop <-chan struct{}) bool {
	if limit == 0 {
		<-stop
		return false
	}
	var slack, cpuTime time.Duration // the most that there has been in this silence, and the peer's early in it
	for missed := 0; time.Duration(missed-beats)*Interval(limit) < slack; missed++ {
		select {
		case <-time.After(Interval(limit)):
		case <-stop:
			return false
		}
		switch {
		case l.heard.Swap(false):
			missed, slack = -1, 0
		case missed == 1:
			cpuTime = l.cpuTime()
		case missed == beats-1 && l.cpuTime()-cpuTime > Interval(limit)/8:
			slack = max(slack, busyGrace, l.Slack())
		case missed > 1:
			slack = max(slack, l.Slack())
		}
	}
	return true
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
