package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/engine/call"
)

// whileStandingBy runs f while the progress goroutine of a keeps out of the way, as it does once a caller has had to wait.
// Until time passes, a's calls then stay deferred. tasked returns how many of its requests have had tasks since.
func whileStandingBy(t *testing.T, f func(t *testing.T, a, b *Comm, tasked func() uint64)) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		start(t, a, recv(nil, 1, 99))
		synctest.Wait()
		time.AfterFunc(time.Microsecond, func() { assert.Nil(t, do(t, b, send("", 0, 99), send("", 0, 98))) })
		require.Nil(t, do(t, a, recv(nil, 1, 98)))
		serial := func() uint64 {
			synctest.Wait()
			require.True(t, a.engine.driver.TryLock()) // Lock would make the tasks
			defer a.engine.driver.Unlock()
			return a.engine.executor.serial
		}
		before := serial()
		f(t, a, b, func() uint64 { return serial() - before })
	})
}

func TestStartAndWaitNeedNoTask(t *testing.T) {
	whileStandingBy(t, func(t *testing.T, a, b *Comm, tasked func() uint64) {
		first, second, x, y := make([]byte, 1), make([]byte, 1), []int64{1}, []int64{2}
		handles := []Handle{start(t, a, recv(first, 1, 0)), start(t, a, recv(second, 1, 0)), start(t, a, send("x", 1, 0))}
		require.Nil(t, do(t, b, send("1", 0, 0), send("2", 0, 0), recv(make([]byte, 1), 0, 0)))
		require.Nil(t, handles[2].Wait().And(handles[1].Wait()).And(handles[0].Wait()))
		assert.Equal(t, "12", string(first)+string(second))

		collective := start(t, a, sum(x))
		require.Nil(t, do(t, b, sum(y)).And(collective.Wait()))
		assert.Equal(t, []int64{3, 3}, append(x, y...))
		assert.Zero(t, tasked())
	})
}

func TestNothingOvertakesADeferredCall(t *testing.T) {
	whileStandingBy(t, func(t *testing.T, a, b *Comm, _ func() uint64) {
		first, second := make([]byte, 1), make([]byte, 1)
		require.Nil(t, do(t, b, send("1", 0, 0), send("2", 0, 0)))
		early := start(t, a, recv(first, 1, 0))
		require.Nil(t, do(t, a, recv(second, 1, 0)).And(early.Wait()))
		assert.Equal(t, "12", string(first)+string(second))
	})
}

func TestADeferredCallThatNobodyWaitsForIsNotForgotten(t *testing.T) {
	whileStandingBy(t, func(t *testing.T, a, b *Comm, tasked func() uint64) {
		ctx, cancel := context.WithCancel(t.Context())
		answered, cancelled := start(t, a, recv(nil, 1, 0)), a.Start(ctx, []call.Call{recv(nil, 1, 1)}, nil)
		require.Nil(t, do(t, b, send("", 0, 0)))
		cancel()
		require.Zero(t, tasked())
		time.Sleep(time.Millisecond)
		require.True(t, answered.Over() && cancelled.Over())
		assert.Nil(t, answered.Wait())
		assert.ErrorIs(t, cancelled.Wait().Err, context.Canceled)
	})
}

func TestClosingEndsADeferredCall(t *testing.T) {
	whileStandingBy(t, func(t *testing.T, a, _ *Comm, _ func() uint64) {
		waiting := start(t, a, recv(nil, 1, 0))
		require.Nil(t, a.Close())
		assert.ErrorIs(t, waiting.Wait().Err, call.ErrClosed)
	})
}
