package heartbeat

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSilenceCountsFromTheLastHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Listener
		var last time.Time
		go func() {
			for range 10 {
				time.Sleep(time.Minute - time.Second)
				last = time.Now()
				l.Hear()
			}
		}()
		start := time.Now()
		assert.True(t, l.AwaitSilence(time.Minute, nil))
		assert.Equal(t, 10*(time.Minute-time.Second), last.Sub(start))
		assert.GreaterOrEqual(t, time.Since(last), time.Minute)
		assert.LessOrEqual(t, time.Since(last), time.Minute+Interval(time.Minute))
	})
}

func TestStopEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, limit := range []time.Duration{0, 2 * time.Hour} {
			stop, start := make(chan struct{}), time.Now()
			time.AfterFunc(time.Hour, func() { close(stop) })
			assert.False(t, new(Listener).AwaitSilence(limit, stop))
			assert.Equal(t, time.Hour, time.Since(start))
		}
	})
}

func TestALagOfThePeerIsNotHeldAgainstIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Listener
		l.HearLag(2 * time.Second)
		start := time.Now()
		assert.True(t, l.AwaitSilence(time.Second, nil))
		assert.GreaterOrEqual(t, time.Since(start), time.Second+waitsPerAnswer*2*time.Second)
	})
}

func TestALimitEndsAContextAsADeadlineWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := new(Listener).WithLimit(t.Context(), time.Hour)
		defer cancel()
		<-ctx.Done()
		assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
	})
}
