//go:build linux

package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/base/sys"
)

func TestLocalRanksShareTheMemory(t *testing.T) {
	for collective, size := range map[string]int64{"allreduce": sys.Memory() / 100, Sparse: sys.Memory() / 1000} {
		cfg := quick(collective, size)
		require.NoError(t, cfg.Check(64))
		require.ErrorContains(t, cfg.CheckLocal(64), "lower --ranks or -e")
	}
}

func TestForwardedMessagesNeedMoreMemory(t *testing.T) {
	cfg := quick(Sparse, sys.Memory()/256/100)
	cfg.Protocols = []string{"dense", "auto", "bruck", "nbx"}
	require.NoError(t, cfg.CheckLocal(256))
	cfg.Protocols = []string{"bruckinline,radix=4"}
	require.ErrorContains(t, cfg.CheckLocal(256), "forward whole messages")
}
