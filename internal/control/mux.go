package control

import (
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/tunnel"
)

// MuxConfig is for a session, which has one stream, and uses yamux's pings as signs of life.
func MuxConfig(log *zap.Logger) *yamux.Config {
	config := tunnel.Config(log)
	config.AcceptBacklog = 1
	return config
}

// SilentFor is the note of a rank that is lost to the silence limit.
func SilentFor(limit time.Duration) string { return "has been silent for " + limit.String() }
