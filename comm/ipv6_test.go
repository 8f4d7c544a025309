package comm_test

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/test/reference"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
)

// overIPv4 is a rank that reached the service by IPv4.
type overIPv4 struct{ transport.Transport }

func (o overIPv4) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	cfg.Host = netip.MustParseAddr("127.0.0.1")
	return o.Transport.Listen(ctx, cfg)
}

func TestRanksOnIPv6AndOnIPv4WorkTogether(t *testing.T) {
	t.Parallel()
	service, err := bootstrap.Listen("[::1]:0")
	if err != nil {
		t.Skip("no IPv6 loopback:", err)
	}
	defer func() { assert.NoError(t, service.Close()) }()
	id, err := service.NewID()
	require.NoError(t, err)
	ranks, ctx := errgroup.WithContext(t.Context())
	for rank, links := range []transport.Transport{tcp.New(), tcp.New(), overIPv4{tcp.New()}, overIPv4{tcp.New()}} {
		ranks.Go(func() error {
			c, err := comm.Join(ctx, id, rank, 4, comm.WithTransports(links))
			if err != nil {
				return err
			}
			defer func() { assert.NoError(t, c.Close()) }()
			return reference.Sweep(ctx, c, 7)
		})
	}
	require.NoError(t, ranks.Wait())
}
