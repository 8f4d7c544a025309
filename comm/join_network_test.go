package comm_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/mux"
	"github.com/tutti/tutti/transport/tcp"
)

func TestMuxConnectsDirectlyAndByRelay(t *testing.T) {
	t.Parallel()
	_, id := newJob(t)
	reachable := []comm.Option{comm.WithTransports(mux.New())}
	// Nothing listens where these say that they do.
	hidden := []comm.Option{comm.WithTransports(mux.New()), comm.WithListen("127.0.0.1"), comm.WithAdvertise("127.77.0.3")}
	elsewhere := slices.Concat(hidden, []comm.Option{comm.WithAdvertise("127.77.0.4"), comm.WithCompression(true)})
	comms, err := join(t, id, reachable, reachable, hidden, elsewhere)
	require.NoError(t, err)
	sweep(t, comms...)

	_, _, err = comms[0].Shrink(t.Context())
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "rank 2 has no port on which survivors could find it")
	sweep(t, comms...)
}

func TestABusyPortIsNamed(t *testing.T) {
	t.Parallel()
	_, id := newJob(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = taken.Close() }()
	port := netip.MustParseAddrPort(taken.Addr().String()).Port()
	_, err = comm.Join(t.Context(), id, 0, 1, comm.WithListen(fmt.Sprint(":", port)))
	requireError(t, err, comm.ErrInvalid, comm.NoRank, fmt.Sprintf("port %d is in use", port))
}

func TestARankThatCannotListenTellsTheOthers(t *testing.T) {
	t.Parallel()
	_, id := newJob(t)
	early := comm.StartJoin(t.Context(), id, 0, 3)
	_, err := comm.Join(t.Context(), id, 1, 3, comm.WithListen("no-such0"))
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "no interface or address no-such0")
	for _, other := range []*comm.Joining{early, comm.StartJoin(t.Context(), id, 2, 3)} {
		_, err = other.Wait()
		requireError(t, err, comm.ErrPeerLost, 1, "rank 1 could not join: invalid argument: this host has no interface")
	}
}

// countingLink counts the bytes written.
type countingLink struct {
	transport.Link
	written *atomic.Int64
}

func (l countingLink) Write(head, body []byte) (int, error) {
	n, err := l.Link.Write(head, body)
	l.written.Add(int64(n))
	return n, err
}

func TestOneRankCanAskForCompression(t *testing.T) {
	const count = 1 << 18
	written := func(compress bool) int64 {
		_, id := newJob(t)
		var written atomic.Int64
		metered := comm.WithTransports(linktest.Wrap(tcp.New(), func(l transport.Link) transport.Link { return countingLink{l, &written} }))
		comms, err := join(t, id, []comm.Option{metered}, []comm.Option{metered, comm.WithCompression(compress)})
		require.NoError(t, err)
		var ranks errgroup.Group
		for _, c := range comms {
			data, want := make([]float32, count), make([]float32, count)
			for i := 0; i < count; i += 10 {
				data[i], want[i] = float32(i), float32(2*i)
			}
			ranks.Go(func() error {
				defer func() { assert.Equal(t, want, data) }()
				return c.Do(t.Context(), comm.AllReduce(data, data, op.Sum))
			})
		}
		require.NoError(t, ranks.Wait())
		return written.Load()
	}
	assert.Less(t, 5*written(true), written(false))
}

// pumpedLink counts the times that it is looked at.
type pumpedLink struct {
	transport.Link
	looks *atomic.Int64
}

func (pumpedLink) Pumped() bool { return true }

func (l pumpedLink) Peek(want int) ([]byte, error) {
	l.looks.Add(1)
	return l.Link.Peek(want)
}

// With one thread, polling such a link would keep its bytes from moving.
func TestARankDoesNotPollALinkThatGoroutinesDrive(t *testing.T) {
	var looks atomic.Int64
	ctx, comms := local(t, 2, comm.WithTransports(linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return pumpedLink{l, &looks} })))
	sweep(t, comms...)
	before := looks.Load()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, comms[0].Do(ctx, comm.Recv(make([]int, 1), 1, 0)), context.DeadlineExceeded)
	assert.Less(t, looks.Load()-before, int64(16))
}
