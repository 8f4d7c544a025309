package control

import (
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/tunnel"
)

// muxConfig is for a session, which has one stream, and uses yamux's pings as heartbeats.
func muxConfig(log *zap.Logger) *yamux.Config {
	config := tunnel.Config(log)
	config.AcceptBacklog = 1
	return config
}

// SilentFor is the text of the Lost event for a rank that has exceeded the silence limit.
func SilentFor(limit time.Duration) string { return "has been silent for " + limit.String() }
