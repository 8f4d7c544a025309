// Package heartbeat detects silent peers. It does not mistake a pause of this process, or a busy peer, for silence.
package heartbeat

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/base/timed"
)

// beatsPerLimit is how many heartbeats a peer sends within its silence limit.
const beatsPerLimit = 8

// maxGrace is how much longer a peer on this host may be silent while its CPU time grows.
// Such a peer may be too busy even to report its lag in time.
const maxGrace = 2 * time.Minute

// Interval returns how often to send a heartbeat to a listener with that silence limit.
func Interval(limit time.Duration) time.Duration { return limit / beatsPerLimit }

// A Listener tracks one peer's heartbeats. The zero value is ready, and its methods are safe for concurrent use.
type Listener struct {
	heard   atomic.Bool
	lag     atomic.Int64 // the peer's
	process atomic.Pointer[Process]
}

// Hear records a heartbeat.
func (l *Listener) Hear() { l.heard.Store(true) }

// HearLag records the peer's [Lag].
func (l *Listener) HearLag(lag time.Duration) { l.lag.Store(int64(lag)) }

// Meet records which process the peer is, so that its CPU time can be read if it is on this host.
func (l *Listener) Meet(p Process) { l.process.Store(&p) }

func (l *Listener) cpuTime() time.Duration {
	if p := l.process.Load(); p != nil {
		return p.cpuTime()
	}
	return 0
}

// Slack returns how much longer than usual the peer's answer may take, because either process is busy.
func (l *Listener) Slack() time.Duration { return l.peerSlack() + waitsPerAnswer*Lag() }

func (l *Listener) peerSlack() time.Duration { return waitsPerAnswer * time.Duration(l.lag.Load()) }

// AwaitSilence returns true once there has been no heartbeat for limit, or false when stop is closed. A limit of zero is none.
//
// It counts its own short sleeps instead of reading the clock. So time in which this process did not run, because the
// whole job was suspended or the host is overloaded, is not held against the peer. Nor is the lag of either process.
func (l *Listener) AwaitSilence(limit time.Duration, stop <-chan struct{}) bool {
	if limit == 0 {
		<-stop
		return false
	}
	var cpuTime, grace time.Duration // the peer's CPU time when last read in this silence, and the extra time that it has earned
	for missed := 1; ; missed++ {
		if timed.Wait(stop, Interval(limit)) {
			return false
		}
		late := time.Duration(missed-beatsPerLimit) * Interval(limit)
		if missed == 2 || missed%beatsPerLimit == 0 {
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

// ErrLimit is the [context.Cause] of a context from [Listener.WithLimit] whose limit has passed.
var ErrLimit = errors.New("the time limit has passed")

// WithLimit is [context.WithTimeout], but counts time as [Listener.AwaitSilence] does. A limit of zero is none.
func (l *Listener) WithLimit(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		if l.AwaitSilence(limit, ctx.Done()) {
			cancel(ErrLimit)
		}
	}()
	return limited{ctx}, func() { cancel(nil) }
}

type limited struct{ context.Context }

func (l limited) Err() error {
	if errors.Is(context.Cause(l.Context), ErrLimit) {
		return context.DeadlineExceeded
	}
	return l.Context.Err()
}

// A Conn counts any bytes that it reads as a heartbeat.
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
