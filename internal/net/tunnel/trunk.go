// Package tunnel carries many streams on one connection, with yamux. Either end can open them.
package tunnel

import (
	"math"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"
)

// Config returns yamux's settings with all its timers off, because a paused process is not a dead one.
func Config(log *zap.Logger) *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = math.MaxInt64
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = nil
	config.Logger, _ = zap.NewStdLogAt(log, zap.DebugLevel) // fails only for an unknown level
	return config
}

// Draining hides failed writes. On one, yamux would close the socket and lose the peer's last words, which
// may still be unread in it. The reader finds the end of the connection by itself, after them.
type Draining struct{ net.Conn }

func (c Draining) Write(p []byte) (int, error) {
	_, _ = c.Conn.Write(p)
	return len(p), nil
}

// A Trunk is a connection that outlives its owner's use of it for as long as it has streams.
type Trunk struct {
	conn    net.Conn
	session *yamux.Session
	maxIdle time.Duration

	mu       sync.Mutex
	streams  int
	released bool
	idle     *time.Timer
}

// Options are the settings of a trunk.
type Options struct {
	Dialed  bool          // at this end; the other must say the opposite
	Window  uint32        // bytes that a stream may have on the way, at least 256 KiB
	MaxIdle time.Duration // without streams, after which it closes; zero is for ever
}

// New takes over conn.
func New(conn net.Conn, o Options) *Trunk {
	start, config := yamux.Server, Config(zap.NewNop())
	config.MaxStreamWindowSize = o.Window
	if o.Dialed {
		start = yamux.Client
	}
	t := &Trunk{conn: conn, maxIdle: o.MaxIdle}
	t.session, _ = start(Draining{conn}, config) // fails only for a bad config
	t.count(0)
	return t
}

// Open starts a stream. It waits only if the other end has left hundreds unaccepted.
func (t *Trunk) Open() (*Stream, error) { return t.adopt(t.session.OpenStream()) }

// Accept waits for a stream from the other end.
func (t *Trunk) Accept() (*Stream, error) { return t.adopt(t.session.AcceptStream()) }

func (t *Trunk) adopt(stream *yamux.Stream, err error) (*Stream, error) {
	if err != nil {
		return nil, broken("open", err)
	}
	t.count(+1)
	return &Stream{Conn: stream, trunk: t}, nil
}

// Release closes the trunk as soon as it has no streams.
func (t *Trunk) Release() {
	t.mu.Lock()
	t.released = true
	t.mu.Unlock()
	t.count(0)
}

// Close ends the trunk and its streams at once. What they have received can still be read.
func (t *Trunk) Close() { _ = t.session.Close() }

// Closed reports whether the trunk has ended.
func (t *Trunk) Closed() bool { return t.session.IsClosed() }

func (t *Trunk) count(change int) {
	t.mu.Lock()
	t.streams += change
	if t.idle != nil {
		t.idle.Stop()
	}
	over := t.streams == 0 && t.released
	if t.streams == 0 && !over && t.maxIdle > 0 {
		t.idle = time.AfterFunc(t.maxIdle, t.Release)
	}
	t.mu.Unlock()
	if over {
		t.Close()
	}
}
