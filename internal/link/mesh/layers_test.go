package mesh

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
)

var marker = []byte("a planted marker")

// watched is TCP that counts its dials, and notes whether the marker was written.
type watched struct {
	transport.Transport
	dials atomic.Int32
	shown atomic.Bool
}

func (w *watched) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	endpoint, err := w.Transport.Listen(ctx, cfg)
	return watchedEndpoint{endpoint, w}, err
}

type watchedEndpoint struct {
	transport.Endpoint
	by *watched
}

func (e watchedEndpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	link, err := e.Endpoint.Dial(ctx, addr)
	e.by.dials.Add(1)
	return watchedLink{link, e.by}, err
}

type watchedLink struct {
	transport.Link
	by *watched
}

func (l watchedLink) Write(head, body []byte) (int, error) {
	if bytes.Contains(head, marker) || bytes.Contains(body, marker) {
		l.by.shown.Store(true)
	}
	return l.Link.Write(head, body)
}

func TestLinksBetweenHostsAreEncryptedAndGetMoreConnections(t *testing.T) {
	data := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	copy(data, marker)
	for _, k := range []struct {
		remote       bool
		mode         secure.Mode
		ranks, dials int
		shown        bool
	}{
		{remote: true, ranks: 2, dials: 11},
		{remote: true, ranks: 128, dials: 5},
		{remote: true, mode: secure.Never, ranks: 2, dials: 11, shown: true},
		{ranks: 2, dials: 1, shown: true},
		{mode: secure.Always, ranks: 2, dials: 1},
	} {
		tr := &watched{Transport: tcp.New()}
		var meshes [2]*Mesh
		sinks := [2]outcomes{make(outcomes, 1), make(outcomes, 1)}
		for rank := range meshes {
			var err error
			meshes[rank], err = Listen(t.Context(), []transport.Transport{tr}, transport.Config{Host: netaddr.Loopback}, netaddr.Ports{}, zap.NewNop())
			require.NoError(t, err)
		}
		for rank, m := range meshes {
			m.Serve(Job{
				Rank: rank, Size: k.ranks, Key: []byte("key"), TLS: k.mode,
				Remote: func(int) bool { return k.remote }, Addresses: func(r int) []Address { return meshes[r].Addresses },
			}, sinks[rank])
		}
		meshes[0].Connect(1)
		near, far := (<-sinks[0]).link, (<-sinks[1]).link
		for range 10 {
			meshes[0].addStripe(1)
		}
		require.Eventually(t, func() bool { return int(tr.dials.Load()) == k.dials }, time.Minute, time.Millisecond, "%+v", k)
		writer, reader := near, far
		if remote, ok := near.(*linkio.Remote); ok {
			require.Eventually(t, remote.OpenBulk, time.Minute, time.Millisecond, "%+v", k)
			writer, reader = remote.Bulk, far.(*linkio.Remote).Bulk
		}
		go func() {
			stream := linkio.New(t.Context(), writer)
			defer stream.Release()
			_, err := stream.Write(data)
			assert.NoError(t, err)
			assert.NoError(t, near.Close(t.Context()))
			sinks[0] <- outcome{}
		}()
		stream := linkio.New(t.Context(), reader)
		arrived, err := io.ReadAll(stream)
		stream.Release()
		linkio.Drop(far)
		<-sinks[0]
		meshes[0].Close()
		meshes[1].Close()
		require.NoError(t, err, "%+v", k)
		assert.True(t, bytes.Equal(data, arrived), "%+v", k)
		assert.LessOrEqual(t, int(tr.dials.Load()), 1+meshes[0].maxStripes(), "%+v", k)
		assert.Equal(t, k.shown, tr.shown.Load(), "%+v", k)
	}
}
