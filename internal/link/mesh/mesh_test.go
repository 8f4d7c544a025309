package mesh

import (
	"io"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
)

type outcome struct {
	link transport.Link
	err  error
}

type outcomes chan outcome

func (o outcomes) Attach(_ int, link transport.Link) { o <- outcome{link: link} }
func (o outcomes) Unreachable(_ int, err error)      { o <- outcome{err: err} }

func pair(t *testing.T, tr transport.Transport, keys ...string) (meshes [2]*Mesh, sinks [2]outcomes) {
	cfg := transport.Config{Host: netip.MustParseAddr("127.0.0.1"), Size: 256} // for the smallest segments
	for rank := range meshes {
		m, err := Listen(t.Context(), []transport.Transport{tr}, cfg, netaddr.Ports{}, zap.NewNop())
		require.NoError(t, err)
		meshes[rank], sinks[rank] = m, make(outcomes, 4)
	}
	for rank, m := range meshes {
		m.Serve(Job{Rank: rank, Size: 2, Key: []byte(keys[rank]), Addresses: func(r int) []Address { return meshes[r].Addresses }}, sinks[rank])
	}
	return meshes, sinks
}

func TestDialingFromBothEndsMakesOneLink(t *testing.T) {
	for round := range long.Pick(20, 100) {
		meshes, sinks := pair(t, tcp.New(), "key", "key")
		first := round % 2
		meshes[first].Connect(1 - first)
		meshes[1-first].Connect(first)
		a, b := <-sinks[0], <-sinks[1]
		require.NoError(t, a.err)
		require.NoError(t, b.err)

		_, err := a.link.Write(nil, []byte("hi"))
		require.NoError(t, err)
		linkio.Drop(a.link)
		stream := linkio.New(t.Context(), b.link)
		got, err := io.ReadAll(stream)
		require.NoError(t, err)
		assert.Equal(t, "hi", string(got))

		stream.Release()
		linkio.Drop(b.link)
		for rank, m := range meshes {
			m.Close()
			assert.Empty(t, sinks[rank])
		}
	}
}

func TestAnotherJobsRankGetsNoLink(t *testing.T) {
	meshes, sinks := pair(t, tcp.New(), "ours", "theirs")
	meshes[0].Connect(1)
	require.ErrorIs(t, (<-sinks[0]).err, auth.ErrWrongKey)
	meshes[0].Close()
	meshes[1].Close()
	assert.Empty(t, sinks[1])
}
