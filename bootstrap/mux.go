package bootstrap

import (
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/trunk"
)

// muxConfig is for a session, which has one stream, and uses yamux's pings as signs of life.
func muxConfig(log *zap.Logger) *yamux.Config {
	config := trunk.Config(log)
	config.AcceptBacklog = 1
	return config
}

func silentFor(limit time.Duration) string { return "has been silent for " + limit.String() }
