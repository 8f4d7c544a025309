package job

import (
	"context"
	"fmt"
	"net"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// listen opens the rank's mesh, and its standby unless it has one, and returns its entry for the rank table.
func (j *joiner) listen(ctx context.Context) (rankInfo, error) {
	r, own := j.rank, describeProcess()
	at, err := r.opts.Listen.Resolve(j.route, netaddr.OwnInterfaces)
	if err != nil {
		return own, fmt.Errorf("%w: %w", call.ErrInvalid, err)
	}
	if r.sharedPort == j.route.Service.Port() && j.route.AtService() {
		// The service has the port. Any other will do, since a multiplexed endpoint gets its links without being dialed.
		at.Ports, at.Advertised.Shift = netaddr.Ports{}, 0
	}
	key := secure.Key{Secret: j.session.Key(), TLS: j.id.TLS()}
	cfg := transport.Config{
		Host: at.Host, Rank: j.number, Size: j.size, Key: transportKey(key.Secret), TLS: key.TLS,
		OpenRelay: func(ctx context.Context) (transport.Relay, error) {
			own.Relays = true
			relay, err := control.OpenRelay(ctx, j.id, j.number)
			return &loggedRelay{Relay: relay, log: j.log}, err
		},
	}
	if j.mesh, err = mesh.Listen(ctx, r.opts.Transports, cfg, at.Ports, j.log); err != nil {
		return own, err
	}
	if binding, ok := standbyBinding(at, own.Relays, j.size); ok && r.standby == nil {
		if r.standby, err = recovery.Listen(binding, key, r.opts.Silence, j.log); err != nil {
			return own, err
		}
	}
	if r.standby != nil {
		own.Standby = r.standby.Addr()
	}
	own.Endpoints, own.Advertised = j.mesh.Addresses, at.Advertised
	own.Compress, own.Silence, own.Rejoins = r.opts.Compress, r.opts.Silence, r.rejoins
	return own, nil
}

// A loggedRelay logs its first use, since relayed links are slow.
type loggedRelay struct {
	*control.Relay
	log  *zap.Logger
	once sync.Once
}

func (r *loggedRelay) Dial(ctx context.Context, rank int) (net.Conn, error) {
	conn, err := r.Relay.Dial(ctx, rank)
	if err == nil {
		r.once.Do(func() { r.log.Info("relaying through the bootstrap service", zap.Int("peer", rank)) })
	}
	return conn, err
}

// transportKey derives the key that transports get, so that a transport's own handshake cannot authenticate a link.
func transportKey(linkKey []byte) []byte { return auth.Derive(linkKey, "transport", nil) }
