package comm

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/engine"
)

func noService() (*engine.Engine, error) {
	return nil, &bootstrap.Refusal{Reason: bootstrap.Unavailable, Rank: NoRank, Text: "connection refused"}
}

func TestByHandWaitingIsLoggedAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		_, err := awaitService(t.Context(), "node0:1", zap.New(core), noService)
		require.ErrorContains(t, err, "gave up after 10m0s of waiting for rank 0 at node0:1: connection refused")
		warnings := logs.TakeAll()
		require.Len(t, warnings, int(serviceWait/warningInterval))
		assert.Equal(t, "waiting for rank 0 to listen", warnings[0].Message)
		assert.Equal(t, map[string]any{"address": "node0:1", "cause": "connection refused"}, warnings[0].ContextMap())

		_, err = awaitService(t.Context(), "node0:1", zap.New(core), func() (*engine.Engine, error) {
			time.Sleep(2 * firstWarning)
			return nil, nil
		})
		require.NoError(t, err)
		assert.Equal(t, 1, logs.FilterMessageSnippet("other ranks to join").Len())

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = awaitService(ctx, "node0:1", zap.NewNop(), noService)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "while waiting for rank 0 at node0:1: connection refused")
	})
}

func TestByHandAHostNameMeansAllInterfaces(t *testing.T) {
	for addr, want := range map[string]string{"node0:1": ":1", "localhost:1": "localhost:1", "127.0.0.2:1": "127.0.0.2:1", "[::1]:1": "[::1]:1"} {
		assert.Equal(t, want, listenAddress(addr))
	}
}
