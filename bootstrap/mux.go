package bootstrap

import (
	"math"
	"net"
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"
)

// muxConfig turns off all of yamux's timers, because a paused process is not a dead one.
func muxConfig(log *zap.Logger) *yamux.Config {
	config := yamux.DefaultConfig()
	config.AcceptBacklog = 1
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = math.MaxInt64
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = nil
	config.Logger, _ = zap.NewStdLogAt(log, zap.DebugLevel) // fails only for an unknown level
	return config
}

// drainingConn hides failed writes. On one, yamux would close the socket and lose the peer's last words, which
// may still be unread in it. The reader finds the end of the connection by itself, after them.
type drainingConn struct{ net.Conn }

func (c drainingConn) Write(p []byte) (int, error) {
	_, _ = c.Conn.Write(p)
	return len(p), nil
}

func silentFor(limit time.Duration) string { return "has been silent for " + limit.String() }
