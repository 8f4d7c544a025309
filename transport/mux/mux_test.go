package mux_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/mux"
	"github.com/tutti/tutti/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// adjusted is mux with changes to the config, and perhaps an address that refuses every connection.
type adjusted struct {
	adjust     func(*transport.Config)
	firewalled bool
}

func (adjusted) Name() string { return "mux" }

func (a adjusted) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	a.adjust(&cfg)
	endpoint, err := long.Pick(mux.NewImpatient(), mux.New()).Listen(ctx, cfg)
	if a.firewalled && err == nil {
		endpoint = firewalled{endpoint}
	}
	return endpoint, err
}

type firewalled struct{ transport.Endpoint }

func (w firewalled) Addr() string {
	_, rest, _ := strings.Cut(w.Endpoint.Addr(), "/")
	return "127.77.0.2:1/" + rest
}

func TestRules(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { transporttest.Run(t, mux.New()) })
	t.Run("relayed", func(t *testing.T) {
		service, err := bootstrap.Listen("")
		require.NoError(t, err)
		defer func() { _ = service.Close() }()
		var id bootstrap.ID
		transporttest.Run(t, adjusted{firewalled: true, adjust: func(cfg *transport.Config) {
			if cfg.Rank == 0 {
				id, err = service.NewID()
				require.NoError(t, err)
			}
			rank := cfg.Rank
			cfg.OpenRelay = func(ctx context.Context) (transport.Relay, error) {
				return control.OpenRelay(ctx, control.ID(id), rank)
			}
		}})
	})
}

func listen(t *testing.T, key string, port uint16) (transport.Endpoint, error) {
	endpoint, err := mux.New().Listen(t.Context(), transport.Config{Host: netip.MustParseAddr("127.0.0.1"), Port: port, Key: []byte(key)})
	if err == nil {
		t.Cleanup(func() { _ = endpoint.Close() })
	}
	return endpoint, err
}

func portOf(e transport.Endpoint) netip.AddrPort {
	port, _, _ := strings.Cut(e.Addr(), "/")
	return netip.MustParseAddrPort(port)
}

// talk makes a link from one endpoint to another, and checks that it ends there.
func talk(t *testing.T, from, to transport.Endpoint, addr string) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var accepting sync.WaitGroup
	defer accepting.Wait()
	accepting.Go(func() {
		if link, err := to.Accept(); assert.NoError(t, err) {
			_, _ = link.Write(nil, []byte("hello"))
			assert.NoError(t, link.Close(ctx))
		}
	})
	link, err := from.Dial(ctx, addr)
	if err != nil {
		_ = to.Close() // ends the Accept
	}
	require.NoError(t, err)
	defer linkio.Drop(link)
	stream := linkio.New(ctx, link)
	defer stream.Release()
	heard, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Equal(t, "hello", string(heard))
}

func TestRanksOfAHostShareAPortThatOutlivesTheFirst(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("sockets are passed only on Linux")
	}
	endpoints := make([]transport.Endpoint, 4)
	for i := range endpoints {
		var err error
		endpoints[i], err = listen(t, t.Name(), 0)
		require.NoError(t, err)
		require.Equal(t, portOf(endpoints[0]), portOf(endpoints[i]))
	}
	port := portOf(endpoints[0])
	_, err := listen(t, "another job", port.Port())
	require.ErrorContains(t, err, "in use")

	for _, junk := range []string{"", "GET / HTTP/1.1\r\nHost: x\r\n\r\n", "short"} {
		stranger, err := net.Dial("tcp", port.String())
		require.NoError(t, err)
		defer func() { _ = stranger.Close() }()
		_, _ = io.WriteString(stranger, junk)
	}
	require.NoError(t, endpoints[0].Close())
	for _, from := range endpoints[1:] {
		for _, to := range endpoints[1:] {
			if from != to {
				talk(t, from, to, to.Addr())
			}
		}
	}
}

func TestOneDirectionIsEnough(t *testing.T) {
	t.Parallel()
	open, err := listen(t, t.Name(), 0)
	require.NoError(t, err)
	hidden, err := listen(t, t.Name(), 0)
	require.NoError(t, err)
	_, err = open.Dial(t.Context(), firewalled{hidden}.Addr())
	require.ErrorContains(t, err, "refused")

	accepted := make(chan transport.Link)
	go func() {
		link, _ := open.Accept()
		accepted <- link
	}()
	link, err := hidden.Dial(t.Context(), open.Addr())
	require.NoError(t, err)
	defer linkio.Drop(link)
	defer linkio.Drop(<-accepted)
	talk(t, open, hidden, firewalled{hidden}.Addr())
}

func TestAnotherJobIsTurnedAway(t *testing.T) {
	t.Parallel()
	ours, err := listen(t, t.Name(), 0)
	require.NoError(t, err)
	theirs, err := listen(t, "another job", 0)
	require.NoError(t, err)
	_, err = ours.Dial(t.Context(), theirs.Addr())
	require.Error(t, err)
	_, err = ours.Dial(t.Context(), "127.0.0.1:1")
	require.ErrorContains(t, err, "not the address of a mux endpoint")
}
