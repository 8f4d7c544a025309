package progress

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/transport"
)

// chores is work that does what it is given when it is polled.
type chores struct {
	*Driver
	due                     []func()
	busy                    bool
	polls, settled, unwound int
}

func (c *chores) Poll() bool {
	c.polls++
	due := c.due
	c.due = nil
	for _, f := range due {
		f()
	}
	return due != nil
}

func (c *chores) Sweep() bool           { return false }
func (c *chores) Busy() bool            { return c.busy }
func (c *chores) Remote() bool          { return false }
func (c *chores) Pollable() bool        { return true }
func (*chores) Watch(*transport.Waiter) {}
func (*chores) CatchUp()                {}
func (c *chores) Settle()               { c.settled++ }
func (c *chores) Unwound()              { c.unwound++ }

func (c *chores) add(f func()) {
	c.Locked(func() {
		c.due = append(c.due, f)
		c.Wake()
	})
	synctest.Wait()
}

// wait returns a channel that is closed when a wait for the latch has returned.
func (c *chores) wait(ctx context.Context, l *Latch) chan struct{} {
	over := make(chan struct{})
	go c.Locked(func() {
		defer close(over)
		c.Await(ctx, l, nil)
	})
	synctest.Wait()
	return over
}

func withDriver(t *testing.T, f func(*testing.T, *chores)) {
	synctest.Test(t, func(t *testing.T) {
		c := new(chores)
		c.Driver = New(Config{OneProcess: true}, c)
		defer c.Close()
		defer c.Locked(func() {
			c.busy = false
			c.Stop()
		})
		f(t, c)
	})
}

func TestAWaiterDrivesAndThenSleeps(t *testing.T) {
	withDriver(t, func(t *testing.T, c *chores) {
		var l Latch
		over := c.wait(t.Context(), &l)
		polls := c.polls
		time.Sleep(time.Hour)
		c.Locked(func() { assert.Equal(t, polls, c.polls, "it uses no CPU") })
		c.add(func() { c.Open(&l) })
		<-over
		assert.Nil(t, c.background.poke, "no other goroutine was needed")
	})
}

func TestAFollowerTakesOverWhenTheDriverLeaves(t *testing.T) {
	withDriver(t, func(t *testing.T, c *chores) {
		var first, second Latch
		ctx, cancel := context.WithCancel(t.Context())
		driver, follower := c.wait(ctx, &first), c.wait(t.Context(), &second)
		require.Equal(t, 1, c.followers.Len())
		cancel()
		<-driver
		c.add(func() { c.Open(&second) })
		<-follower
		assert.False(t, first.IsOpen())
	})
}

func TestTheProgressGoroutineDrivesOnlyWhileNobodyWaits(t *testing.T) {
	withDriver(t, func(t *testing.T, c *chores) {
		done := false
		c.busy = true
		c.add(func() { done = true })
		require.True(t, done)

		var l Latch
		over := c.wait(t.Context(), &l)
		c.Locked(func() { assert.True(t, c.Driving() && c.followers.Len() == 0, "it has made way") })
		c.add(func() { c.Open(&l) })
		<-over
	})
}

func TestWorkIsSettledOnceBeforeTheLockIsReleased(t *testing.T) {
	withDriver(t, func(t *testing.T, c *chores) {
		c.Locked(func() {
			c.Unsettle()
			c.Unsettle()
			assert.Zero(t, c.settled)
		})
		c.Locked(func() {})
		assert.Equal(t, 1, c.settled)
	})
}

func TestUserCodeCannotKeepOrRetakeTheLock(t *testing.T) {
	withDriver(t, func(t *testing.T, c *chores) {
		go c.Locked(runtime.Goexit)
		synctest.Wait()
		c.Locked(func() {
			assert.Equal(t, 1, c.unwound)
			assert.Panics(t, func() { c.RunUserCode(c.Lock) })
		})
	})
}
