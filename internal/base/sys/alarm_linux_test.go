package sys

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAnAlarmRingsUnlessItIsCancelled(t *testing.T) {
	rings := make(chan struct{}, 1)
	a := NewAlarm(func() { rings <- struct{}{} })
	require.NotNil(t, a)
	defer a.Close()
	for range 2 {
		a.Set(time.Microsecond)
		<-rings
	}
	var left unix.ItimerSpec
	a.Set(time.Hour)
	require.NoError(t, unix.TimerfdGettime(a.fd, &left))
	assert.Positive(t, left.Value.Sec)
	a.Set(0)
	require.NoError(t, unix.TimerfdGettime(a.fd, &left))
	assert.Zero(t, left.Value)
}
