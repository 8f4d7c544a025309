package discover

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job"
)

type noService struct{ external }

func (noService) find(context.Context) ([]control.ID, error) {
	return nil, unavailable("connection refused")
}
func (noService) describe() (awaited, advice string) { return "rank 0 at node0:1", "start it" }

func TestWaitingIsLoggedAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		d := discovery{rank: 1, size: 2, method: noService{}, wait: jobenv.DefaultWait}
		_, err := d.join(t.Context(), job.NewRank(t.Context(), job.Options{Log: zap.New(core)}))
		require.EqualError(t, err, "gave up after 10m0s, which TUTTI_WAIT can raise: "+
			"context deadline exceeded while waiting for rank 0 at node0:1: connection refused; start it")
		warnings := logs.TakeAll()
		require.Len(t, warnings, int(jobenv.DefaultWait/job.WarningInterval))
		assert.Equal(t, "waiting for rank 0 at node0:1", warnings[0].Message)
		assert.Equal(t, map[string]any{"rank": int64(1), "cause": "connection refused"}, warnings[0].ContextMap())

		log := startWaitLog(zap.New(core), givenID{}, "")
		time.Sleep(2 * job.FirstWarning)
		_, err = discovery{method: givenID{}}.await(t.Context(), log, func(control.ID) (*job.Generation, error) {
			time.Sleep(2 * job.WarningInterval) // package job speaks for this time
			return nil, nil
		})
		log.stop()
		require.NoError(t, err)
		assert.Equal(t, 1, logs.FilterMessageSnippet("other ranks to join").Len())

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = d.join(ctx, job.NewRank(ctx, job.Options{Log: zap.NewNop()}))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotContains(t, err.Error(), "TUTTI_WAIT")
	})
}

func TestWhereRank0Listens(t *testing.T) {
	for host, want := range map[string]string{"node0": "", "localhost": "localhost", "127.0.0.2": "127.0.0.2", "::1": "::1", "10.0.0.1": "10.0.0.1"} {
		assert.Equal(t, want, (&atAddress{host: host}).listenHost())
	}
	assert.Empty(t, (&atAddress{host: "localhost", open: true}).listenHost(), "other hosts know it by another name")
}
