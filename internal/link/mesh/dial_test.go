package mesh

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/transport"
)

// stalling is a transport whose dials wait until they are refused one by one.
type stalling struct {
	dials  atomic.Int32
	refuse chan struct{}
}

func (*stalling) Name() string { return "stalling" }
func (*stalling) Addr() string { return "" }
func (*stalling) Close() error { return nil }

func (*stalling) Accept() (transport.Link, error) { return nil, net.ErrClosed }

func (s *stalling) Listen(context.Context, transport.Config) (transport.Endpoint, error) {
	return s, nil
}

func (s *stalling) Dial(ctx context.Context, _ string) (transport.Link, error) {
	s.dials.Add(1)
	select {
	case <-s.refuse:
	case <-ctx.Done():
	}
	return nil, errors.New("refused")
}

func TestDialsTakeTurnsAndStuckOnesGiveUpTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ranks = 4 * maxDials
		links, sink := &stalling{refuse: make(chan struct{})}, make(outcomes, ranks)
		m, err := Listen(t.Context(), []transport.Transport{links}, transport.Config{}, netaddr.Ports{}, zap.NewNop())
		require.NoError(t, err)
		m.Serve(Job{Size: ranks, Addresses: func(int) []Address { return m.Addresses }}, sink)
		dials := func() int {
			synctest.Wait()
			return int(links.dials.Load())
		}
		for peer := 1; peer < ranks; peer++ {
			m.Connect(peer)
		}
		assert.Equal(t, maxDials, dials())

		links.refuse <- struct{}{}
		require.ErrorContains(t, (<-sink).err, "refused")
		assert.Equal(t, maxDials+1, dials())

		time.Sleep(stuckAfter)
		assert.Equal(t, 2*maxDials+1, dials())

		m.Close()
		assert.Equal(t, 2*maxDials+1, dials(), "none starts after Close")
	})
}
