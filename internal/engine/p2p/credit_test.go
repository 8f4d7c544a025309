package p2p

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCreditComesBackOnlyForMessagesThatWereTaken(t *testing.T) {
	sender, receiver := newCredit(4*cost(100)), newCredit(4*cost(100))
	for range 4 {
		require.True(t, sender.covers(100))
		sender.spend(100)
		require.True(t, receiver.hold(100))
	}
	assert.False(t, sender.covers(0))
	assert.False(t, receiver.due())

	receiver.release(100)
	assert.True(t, receiver.due())
	require.True(t, sender.regain(receiver.repay()))
	assert.True(t, sender.covers(100))
	assert.False(t, sender.covers(101))
	assert.Equal(t, sender.window, sender.available+receiver.held)
}

func TestLittleCreditIsReturnedOnlyToAStarvedSender(t *testing.T) {
	c := newCredit(64 << 10)
	c.hold(1)
	c.release(1)
	assert.False(t, c.due())
	c.starve(1)
	assert.True(t, c.due())
}

func TestAPeerCannotExceedItsWindow(t *testing.T) {
	c := newCredit(cost(10))
	assert.False(t, c.regain(1))
	assert.False(t, c.hold(11))
}
