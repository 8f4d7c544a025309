package progress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWorkThatItsCallerFinishesLeavesTheProgressGoroutineAsleep(t *testing.T) {
	c := new(chores)
	c.Driver = New(Config{}, c)
	defer c.Close()
	defer c.Locked(c.Stop)
	b := &c.background
	c.Locked(func() {
		c.busy = true
		c.Wake()
		require.True(t, b.alarmSet)
		c.busy = false
		c.Finished()
		assert.False(t, b.alarmSet || b.onDuty, "after the fast path")

		var l Latch
		c.busy, c.due = true, []func(){func() { c.busy = false; c.Open(&l) }}
		c.Wake()
		c.Await(t.Context(), &l, nil)
		assert.False(t, b.alarmSet || b.onDuty, "after driving")
	})

	done := make(chan struct{})
	c.Locked(func() {
		c.busy, c.due = true, []func(){func() { c.busy = false; close(done) }}
		c.Wake()
	})
	<-done // the alarm has woken it for work that nobody waits for
}
