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

// Draining hides failed writes. After one, yamux would close the socket and lose the peer's final messages, which
// may still be unread. The reader sees the end of the connection by itself, once it has read them.
type Draining struct{ net.Conn }

func (c Draining) Write(p []byte) (int, error) {
	_, _ = c.Conn.Write(p)
	return len(p), nil
}

// A Tunnel carries streams on one connection. It stays open after Release for as long as it has streams.
// Its methods are safe for concurrent use.
type Tunnel struct {
	conn    net.Conn
	session *yamux.Session
	maxIdle time.Duration

	mu       sync.Mutex
	streams  int
	released bool
	idle     *time.Timer
}

// Options are the settings of a tunnel.
type Options struct {
	Dialed  bool          // this end dialed the connection; exactly one end must set it
	Window  uint32        // bytes that a stream may have in flight, at least 256 KiB
	MaxIdle time.Duration // how long it stays open without streams; zero is for ever
}

// New returns a tunnel that owns conn.
func New(conn net.Conn, o Options) *Tunnel {
	start, config := yamux.Server, Config(zap.NewNop())
	config.MaxStreamWindowSize = o.Window
	if o.Dialed {
		start = yamux.Client
	}
	t := &Tunnel{conn: conn, maxIdle: o.MaxIdle}
	t.session, _ = start(Draining{conn}, config) // fails only for a bad config
	t.addStreams(0)
	return t
}

// Open starts a stream. It waits only if the other end has left hundreds unaccepted.
func (t *Tunnel) Open() (*Stream, error) { return t.wrap(t.session.OpenStream()) }

// Accept waits for a stream from the other end.
func (t *Tunnel) Accept() (*Stream, error) { return t.wrap(t.session.AcceptStream()) }

func (t *Tunnel) wrap(stream *yamux.Stream, err error) (*Stream, error) {
	if err != nil {
		return nil, opError("open", err)
	}
	t.addStreams(+1)
	return &Stream{Conn: stream, tunnel: t}, nil
}

// Release closes the tunnel as soon as it has no streams.
func (t *Tunnel) Release() {
	t.mu.Lock()
	t.released = true
	t.mu.Unlock()
	t.addStreams(0)
}

// Close ends the tunnel and its streams at once. What they have received can still be read.
func (t *Tunnel) Close() { _ = t.session.Close() }

// Closed reports whether the tunnel has ended.
func (t *Tunnel) Closed() bool { return t.session.IsClosed() }

func (t *Tunnel) addStreams(change int) {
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
