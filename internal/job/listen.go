package job

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// listen opens the rank's mesh, and its standby if it needs one, and returns its card.
func (m *member) listen(ctx context.Context, id control.ID, rank, size int, route netaddr.Route) (card, error) {
	at, err := m.opts.Spec.Resolve(route, netaddr.OwnInterfaces)
	if err != nil {
		return card{}, fmt.Errorf("%w: %w", engine.ErrInvalid, err)
	}
	if m.opts.SharedPort() == route.Service.Port() && route.AtService() {
		at.Ports, at.Advertised.Shift = netaddr.Ports{}, 0 // it does without being dialed
	}
	own, key := newCard(), secure.Key{Secret: m.session.Key(), TLS: id.TLS()}
	cfg := transport.Config{
		Host: at.Host, Rank: rank, Size: size, Key: transportKey(key.Secret), TLS: key.TLS,
		OpenRelay: func(ctx context.Context) (transport.Relay, error) {
			own.Relays = true
			relay, err := control.OpenRelay(ctx, id, rank)
			return &loggedRelay{Relay: relay, log: m.log}, err
		},
	}
	if m.Mesh, err = mesh.Listen(ctx, m.opts.Transports, cfg, at.Ports, m.log); err != nil {
		return card{}, err
	}
	if spot, ok := standbySpot(at, own.Relays, size); ok && m.standby == nil {
		if m.standby, err = recovery.Listen(spot, key, m.opts.Silence, m.log); err != nil {
			return card{}, err
		}
	}
	own.Addresses, own.Advertised, own.Compress = m.Addresses(), at.Advertised, m.opts.Compress
	if m.standby != nil {
		own.Standby = m.standby.Addr()
	}
	own.Pulse = control.Pulse{Silence: m.opts.Silence, Process: heartbeat.ThisProcess()}
	return own, nil
}

// SharedPort returns the one port that the ranks of a host are to share through mux, or 0.
// It may be all that a firewall leaves open, so a service on that host has first call on it.
func (o Options) SharedPort() uint16 {
	if o.Spec.SolePort() != 0 && slices.ContainsFunc(o.Transports, func(t transport.Transport) bool { return mesh.TraitsOf(context.Background(), t).Multiplexed }) {
		return o.Spec.SolePort()
	}
	return 0
}

// A loggedRelay says once that it is used, since that is slow.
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

// transportKey keeps a transport's own handshakes from opening a link.
func transportKey(linkKey []byte) []byte { return auth.Derive(linkKey, "transport", nil) }

// standbySpot returns where a rank can listen for a recovery. It reports false if that may be closed to other hosts,
// since survivors that could not reach each other would form separate jobs.
func standbySpot(at netaddr.Binding, relays bool, size int) (netaddr.Binding, bool) {
	if at.Host.IsLoopback() && !at.Advertised.Mapped {
		return netaddr.Binding{Host: at.Host}, true
	}
	return at, !relays && at.Ports.Hold(2*size+2) // links and standbys, should all ranks be here, and the old and new service
}
