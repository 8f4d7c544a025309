package control

import (
	"encoding/binary"
	"io"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

func TestASuccessorThatComputesIsNotSilentBeforeItsFirstMessage(t *testing.T) {
	t.Parallel()
	busy := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	require.NoError(t, busy.Start())
	t.Cleanup(func() { _ = busy.Wait() })
	host := heartbeat.ThisProcess()
	binary.BigEndian.PutUint32(host[len(host)-4:], uint32(busy.Process.Pid))

	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	old := newJob(t).form(1)[0]
	old.entry.Silence = 600 * time.Millisecond
	next, err := old.Resume(near, host)
	require.NoError(t, err)
	defer func() { _ = next.Close() }()
	time.Sleep(2 * old.entry.Silence)
	assert.False(t, next.Silent())
}
