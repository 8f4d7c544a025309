package launch

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func tcpPair(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	far, err = listener.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestATunnelCarriesAnAnswerAfterAHalfClose(t *testing.T) {
	left, right := net.Pipe()
	agent, err := yamux.Server(left, nil)
	require.NoError(t, err)
	supervisor, err := yamux.Client(right, nil)
	require.NoError(t, err)
	defer func() { _, _ = agent.Close(), supervisor.Close() }()
	opened, err := agent.OpenStream()
	require.NoError(t, err)
	accepted, err := supervisor.AcceptStream()
	require.NoError(t, err)

	rank, atAgent := tcpPair(t)
	atSupervisor, service := tcpPair(t)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { splice(atAgent, opened) })
	running.Go(func() { splice(atSupervisor, accepted) })
	running.Go(func() {
		question, _ := io.ReadAll(service)
		copyAndClose(service, bytes.NewReader(question))
	})

	question := make([]byte, 2<<20)
	_, _ = rand.Read(question)
	_, err = rank.Write(question)
	require.NoError(t, err)
	require.NoError(t, rank.CloseWrite())
	answer, err := io.ReadAll(rank)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(question, answer))
}
