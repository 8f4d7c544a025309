package comm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
)

// A wiretap is a transport that dials through a relay on loopback, which records both directions.
type wiretap struct {
	transport.Transport
	relays sync.WaitGroup
	mu     sync.Mutex
	wire   []byte
}

func (w *wiretap) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	endpoint, err := w.Transport.Listen(ctx, cfg)
	return tappedEndpoint{endpoint, w}, err
}

func (w *wiretap) record(to, from net.Conn) {
	var seen bytes.Buffer
	_, _ = io.Copy(io.MultiWriter(&seen, to), from)
	_ = to.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wire = append(w.wire, seen.Bytes()...)
}

type tappedEndpoint struct {
	transport.Endpoint
	tap *wiretap
}

func (e tappedEndpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	far, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, errors.Join(err, relay.Close())
	}
	e.tap.relays.Go(func() {
		near, err := relay.Accept()
		_ = relay.Close()
		if err != nil {
			_ = far.Close()
			return
		}
		e.tap.relays.Go(func() { e.tap.record(near, far) })
		e.tap.record(far, near)
	})
	link, err := e.Endpoint.Dial(ctx, relay.Addr().String())
	if err != nil { // the peer's own dial has won, and nothing may come to the relay
		_ = relay.Close()
	}
	return link, err
}

func TestLinksNeverShowAKeyAndWithTLSNoData(t *testing.T) {
	marker := []byte("a planted marker")
	for _, tls := range []bool{false, true} {
		_, id := newJob(t, map[bool][]bootstrap.Option{true: {bootstrap.WithTLS()}}[tls]...)
		session, err := control.Dial(t.Context(), control.ID(id))
		require.NoError(t, err)
		require.NoError(t, session.Close())
		tap := &wiretap{Transport: renamed{tcp.New()}}
		options := []comm.Option{comm.WithTransports(tap)}
		comms, err := join(t, id, options, options)
		require.NoError(t, err)
		buffers := [][]byte{marker, make([]byte, len(marker))}
		require.Equal(t, []error{nil, nil}, onAll(t.Context(), comms, func(rank int) comm.Call { return comm.Broadcast(buffers[rank], 0) }))
		assert.Equal(t, marker, buffers[1])
		require.NoError(t, errors.Join(comms[0].Close(), comms[1].Close()))
		tap.relays.Wait()
		assert.Equal(t, !tls, bytes.Contains(tap.wire, marker))
		assert.False(t, bytes.Contains(tap.wire, session.Key()))
	}
}

func TestALinkToAnotherAddressIsEncryptedEvenOnOneMachine(t *testing.T) {
	marker := []byte("a planted marker")
	_, id := newJob(t)
	tap := &wiretap{Transport: renamed{tcp.New()}}
	comms, err := join(t, id, []comm.Option{comm.WithTransports(tap)}, []comm.Option{comm.WithTransports(tap), comm.WithAdvertise("127.0.0.1")})
	require.NoError(t, err)
	buffers := [][]byte{marker, make([]byte, len(marker))}
	require.Equal(t, []error{nil, nil}, onAll(t.Context(), comms, func(rank int) comm.Call { return comm.Broadcast(buffers[rank], 0) }))
	require.NoError(t, errors.Join(comms[0].Close(), comms[1].Close()))
	tap.relays.Wait()
	assert.Equal(t, marker, buffers[1])
	assert.False(t, bytes.Contains(tap.wire, marker))
}

func TestAJobWithTLSLogsThatAndNoSecret(t *testing.T) {
	_, id := newJob(t, bootstrap.WithTLS())
	core, logs := observer.New(zap.DebugLevel)
	options := []comm.Option{comm.WithTransports(tcp.New()), comm.WithLogger(zap.New(core))}
	comms, err := join(t, id, options, options)
	require.NoError(t, err)
	requireUsable(t.Context(), t, comms)
	assert.Equal(t, "always", logs.FilterMessage("joined").All()[0].ContextMap()["tls"])
	assert.NotContains(t, fmt.Sprint(logs.All()), id.Text())
}
