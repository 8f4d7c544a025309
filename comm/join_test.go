package comm_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/test/reference"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/tcp"
)

func newJob(t *testing.T, options ...bootstrap.Option) (*bootstrap.Service, bootstrap.ID) {
	service, err := bootstrap.Listen("", options...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = service.Close() })
	id, err := service.NewID()
	require.NoError(t, err)
	return service, id
}

// join starts a rank for each set of options.
func join(t *testing.T, id bootstrap.ID, options ...[]comm.Option) ([]*comm.Comm, error) {
	comms := make([]*comm.Comm, len(options))
	var ranks errgroup.Group
	for rank := range comms {
		ranks.Go(func() (err error) {
			if comms[rank], err = comm.Join(t.Context(), id, rank, len(comms), options[rank]...); err == nil {
				t.Cleanup(func() { assert.NoError(t, comms[rank].Close()) })
			}
			return err
		})
	}
	return comms, ranks.Wait()
}

func sweep(t *testing.T, comms ...*comm.Comm) {
	var ranks errgroup.Group
	for _, c := range comms {
		ranks.Go(func() error { return reference.Sweep(t.Context(), c, 100) })
	}
	require.NoError(t, ranks.Wait())
}

func TestOneProcessHoldsRanksOfSeveralJobs(t *testing.T) {
	service, id := newJob(t)
	otherID, err := service.NewID()
	require.NoError(t, err)
	first, err := join(t, id, nil, nil, nil)
	require.NoError(t, err)
	second, err := join(t, otherID, nil, nil)
	require.NoError(t, err)
	sweep(t, append(first, second...)...)
}

func TestEachPairUsesTheFirstTransportThatConnectsIt(t *testing.T) {
	_, id := newJob(t)
	core, logs := observer.New(zap.InfoLevel)
	on := func(host transport.Transport) []comm.Option {
		return []comm.Option{comm.WithTransports(host, tcp.New()), comm.WithLogger(zap.New(core))}
	}
	hostA, hostB := inproc.New(), inproc.New()
	comms, err := join(t, id, on(hostA), on(hostB), on(hostA), on(hostB))
	require.NoError(t, err)

	require.NoError(t, errors.Join(comms[0].Do(t.Context(), comm.Send([]int{1}, 2, 0)), comms[3].Do(t.Context(), comm.Send([]int{1}, 1, 0))))
	assert.Zero(t, logs.Len())
	require.NoError(t, comms[0].Do(t.Context(), comm.Send([]int{1}, 1, 0)))
	require.Equal(t, 1, logs.Len())
	assert.Equal(t, "tcp", logs.All()[0].ContextMap()["transport"])
	sweep(t, comms...)
}

func TestRanksWithNoCommonTransportAreTold(t *testing.T) {
	_, id := newJob(t)
	_, err := join(t, id, []comm.Option{comm.WithTransports(tcp.New())}, []comm.Option{comm.WithTransports(inproc.New())})
	require.ErrorIs(t, err, comm.ErrMismatch)
	require.ErrorContains(t, err, "give them one in common")
}

func TestRanksThatCannotConnectAreTold(t *testing.T) {
	t.Parallel()
	_, id := newJob(t)
	comms, err := join(t, id, []comm.Option{comm.WithTransports(inproc.New())}, []comm.Option{comm.WithTransports(inproc.New())})
	require.NoError(t, err)
	requireError(t, comms[0].Do(t.Context(), comm.Barrier()), comm.ErrPeerLost, 1, "out of reach", "another inproc transport")
}

func TestAJobOutlivesItsService(t *testing.T) {
	t.Parallel()
	service, id := newJob(t)
	comms, err := join(t, id, nil, nil, nil, nil)
	require.NoError(t, err)
	require.NoError(t, service.Close())
	sweep(t, comms...)

	require.NoError(t, comms[3].Close())
	for _, err := range onAll(t.Context(), comms[:3], func(int) comm.Call { return comm.Barrier() }) {
		require.ErrorIs(t, err, comm.ErrPeerLost)
	}
}

func TestARefusalCrossesTheService(t *testing.T) {
	_, id := newJob(t)
	comms, err := join(t, id, nil, nil)
	require.NoError(t, err)
	for _, c := range comms {
		require.ErrorIs(t, c.Do(t.Context(), comm.Broadcast([]int{0}, 2)), comm.ErrInvalid)
	}
	requireUsable(t.Context(), t, comms)
	require.ErrorIs(t, comms[0].Do(t.Context(), comm.Broadcast([]int{0}, 2)), comm.ErrInvalid)
	requireError(t, comms[1].Do(t.Context(), comm.Broadcast([]int{0}, 0)), comm.ErrAborted, 0, "root 2 is out of range")
}

// spy notes where a transport listens.
type spy struct {
	transport.Transport
	addrs chan string
}

func (s spy) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	endpoint, err := s.Transport.Listen(ctx, cfg)
	if err == nil {
		s.addrs <- endpoint.Addr()
	}
	return endpoint, err
}

func TestRanksListenOnLoopbackAndIgnoreStrangers(t *testing.T) {
	_, id := newJob(t)
	watched := spy{tcp.New(), make(chan string, 2)}
	options := []comm.Option{comm.WithTransports(watched)}
	comms, err := join(t, id, options, options)
	require.NoError(t, err)
	for range comms {
		addr := <-watched.addrs
		require.Regexp(t, `^127\.0\.0\.1:`, addr)
		for _, says := range [][]byte{nil, []byte("GET / HTTP/1.1\r\n\r\n"), make([]byte, 4096)} {
			stranger, err := net.Dial("tcp", addr)
			require.NoError(t, err)
			t.Cleanup(func() { _ = stranger.Close() })
			_, err = stranger.Write(says)
			require.NoError(t, err)
		}
	}
	sweep(t, comms...)
}

func TestASilentListenerAtAClosedRanksAddressHangsNothing(t *testing.T) {
	t.Parallel()
	watched := spy{tcp.New(), make(chan string, 2)}
	ctx, comms := local(t, 2, comm.WithTransports(watched))
	require.NoError(t, comms[0].Close())
	if squatter, err := net.Listen("tcp", <-watched.addrs); err == nil { // or another test has the port by now
		defer func() { _ = squatter.Close() }()
	}
	requireError(t, comms[1].Do(ctx, comm.Recv([]int{0}, 0, 0)), comm.ErrPeerLost, 0, "has closed")
}

func TestJoinKeepsToItsContext(t *testing.T) {
	_, id := newJob(t)
	_, err := comm.Join(brief(t), id, 0, 2)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

// newLaunchedJob is newJob for a test that reports exits, as a launcher does.
func newLaunchedJob(t *testing.T) (*control.Service, bootstrap.ID) {
	service, err := control.Listen("", control.ServiceConfig{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = service.Close() })
	id, err := service.NewID()
	require.NoError(t, err)
	return service, bootstrap.ID(id)
}

func TestJoinErrorsHaveAKindAndAPeer(t *testing.T) {
	service, id := newLaunchedJob(t)
	service.Exited(control.ID(id), 1)
	_, err := comm.Join(t.Context(), id, 0, 2)
	requireError(t, err, comm.ErrPeerLost, 1, "exited without joining")

	service, id = newLaunchedJob(t)
	comms, err := join(t, id, nil)
	require.NoError(t, err)
	_, err = comm.Join(t.Context(), id, 0, 1)
	requireError(t, err, comm.ErrMismatch, comm.NoRank, "used twice")
	require.NoError(t, comms[0].Close())
	service.Exited(control.ID(id), 0)
	_, err = comm.Join(t.Context(), id, 0, 1)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "get a new ID")
}

func TestJoinRefusesBadArguments(t *testing.T) {
	_, id := newJob(t)
	_, err := comm.Join(t.Context(), id, 2, 2)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "give one from 0 to 1")
	_, err = comm.Join(t.Context(), id, 0, 0)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "cannot have 0 ranks")
	_, err = comm.Join(t.Context(), bootstrap.ID{}, 0, 1)
	require.ErrorIs(t, err, bootstrap.ErrMalformedID)
	require.ErrorIs(t, err, comm.ErrInvalid)
	_, err = join(t, id, nil)
	require.NoError(t, err, "the ID is still good")
}

func setJobEnv(t *testing.T, rank, size, id, transport string) {
	t.Setenv("TUTTI_RANK", rank)
	t.Setenv("TUTTI_SIZE", size)
	t.Setenv("TUTTI_ID", id)
	t.Setenv("TUTTI_TRANSPORT", transport)
}

func TestInitAloneIsAWorldOfOne(t *testing.T) {
	setJobEnv(t, "", "", "", "")
	c, err := comm.Init(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1}, []int{c.Rank(), c.Size()})
	sweep(t, c)
	require.NoError(t, c.Close())
}

func TestInitSaysWhatToSet(t *testing.T) {
	for want, env := range map[string][4]string{
		`TUTTI_SIZE is "", not a number; start the program with tutti run`: {"0", "", "", ""},
		`TUTTI_RANK is "first"`:                           {"first", "2", "", ""},
		"TUTTI_ID: bootstrap: malformed ID":               {"0", "2", "nonsense", ""},
		`unknown transport "udp"; set TUTTI_TRANSPORT to`: {"", "", "", "udp"},
	} {
		setJobEnv(t, env[0], env[1], env[2], env[3])
		_, err := comm.Init(t.Context())
		requireError(t, err, comm.ErrInvalid, comm.NoRank, want)
	}
}

func TestByHandInitSaysWhatToSet(t *testing.T) {
	_, id := newJob(t)
	for want, env := range map[string][]string{
		`TUTTI_ADDR is set, but TUTTI_RANK is not`:  {"TUTTI_RANK", "", "TUTTI_SIZE", ""},
		"rank 2 is out of range":                    {"TUTTI_RANK", "2"},
		"nothing says where they are to meet":       {"TUTTI_ADDR", ""},
		"both TUTTI_ID and TUTTI_ADDR are set":      {"TUTTI_ID", id.Text()},
		"TUTTI_SECRET is not set":                   {"TUTTI_SECRET", ""},
		`TUTTI_ADDR: bootstrap: the address "host"`: {"TUTTI_ADDR", "host"},
		`TUTTI_COMPRESS is "zstd"`:                  {"TUTTI_COMPRESS", "zstd"},
		`the listen address "7000" needs a colon`:   {"TUTTI_LISTEN", "7000"},
		`TUTTI_TLS is "maybe"`:                      {"TUTTI_TLS", "maybe"},
	} {
		setJobEnv(t, "1", "2", "", "")
		for pair := range slices.Chunk(append([]string{"TUTTI_ADDR", "127.0.0.1:1", "TUTTI_SECRET", "hush", "TUTTI_TLS", "",
			"TUTTI_COMPRESS", "", "TUTTI_LISTEN", ""}, env...), 2) {
			t.Setenv(pair[0], pair[1])
		}
		_, err := comm.Init(t.Context())
		requireError(t, err, comm.ErrInvalid, comm.NoRank, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}
