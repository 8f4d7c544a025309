package timed

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWaitEndsWithTheChannelOrTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done, began := make(chan struct{}), time.Now()
		time.AfterFunc(3*time.Second, func() { close(done) })
		assert.False(t, Wait(done, 2*time.Second))
		assert.True(t, Wait(done, 2*time.Second))
		assert.Equal(t, 3*time.Second, time.Since(began))
	})
}
