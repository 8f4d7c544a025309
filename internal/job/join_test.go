package job

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/internal/control"
)

func TestTheWarningOfAWaitNamesTheAbsentRanks(t *testing.T) {
	service, err := control.Listen("", control.ServiceConfig{})
	require.NoError(t, err)
	defer func() { _ = service.Close() }()
	id, err := service.NewID()
	require.NoError(t, err)
	session, err := control.Dial(t.Context(), id)
	require.NoError(t, err)
	defer func() { _ = session.Close() }()

	core, logs := observer.New(zap.WarnLevel)
	var wait joinLog
	wait.warn(t.Context(), zap.New(core))
	assert.Equal(t, "waiting for the bootstrap service to answer", logs.TakeAll()[0].Message)

	var joining sync.WaitGroup
	defer joining.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wait.session.Store(session)
	joining.Go(func() { _, _ = session.Join(ctx, 0, 3, nil, 0) }) // it ends with ctx
	require.Eventually(t, func() bool {
		wait.warn(ctx, zap.New(core))
		return logs.FilterMessage("waiting for other ranks to join").FilterField(zap.String("absent", "ranks 1, 2")).Len() > 0
	}, time.Minute, time.Millisecond)
}
