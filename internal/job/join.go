package job

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/auth"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/mesh"
	"github.com/tutti/tutti/internal/regroup"
	"github.com/tutti/tutti/internal/secure"
	"github.com/tutti/tutti/internal/station"
	"github.com/tutti/tutti/transport"
)

// Join returns one rank of the job that id names, once all have joined.
func Join(ctx context.Context, id bootstrap.ID, rank, size int, opts Options) (*engine.Engine, error) {
	return join(ctx, id, rank, size, opts, nil)
}

// join takes the standby of the job that this one follows, if any, and leaves that open if it fails.
func join(ctx context.Context, id bootstrap.ID, rank, size int, opts Options, standby *regroup.Standby) (_ *engine.Engine, err error) {
	m := &member{opts: opts, standby: standby, log: opts.Log.With(zap.Int("rank", rank)), followed: make(chan struct{})}
	closeOnError := func(release func()) {
		if err != nil {
			release()
		}
	}
	if m.session, err = bootstrap.Dial(ctx, id); err != nil {
		return nil, err
	}
	defer closeOnError(func() { _ = m.session.Close() })
	var route station.Route
	route.Local, route.Service, route.Open = m.session.Route()
	at, err := opts.Wish.Settle(route, station.OwnInterfaces)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", engine.ErrInvalid, err)
	}
	tunnels := slices.ContainsFunc(opts.Transports, func(t transport.Transport) bool { return t.Name() == "mux" })
	if tunnels {
		at = at.Beside(route)
	}
	key := secure.Key{Secret: m.session.Key(), TLS: id.TLS()}
	cfg := transport.Config{
		Host: at.Host, Rank: rank, Ranks: size, Key: transportKey(key.Secret), TLS: key.TLS,
		OpenRelay: func(ctx context.Context) (transport.Relay, error) { return bootstrap.OpenRelay(ctx, id, rank) },
	}
	if m.Mesh, err = mesh.Listen(ctx, secured(opts.Transports, key), cfg, at.Ports, m.log); err != nil {
		return nil, err
	}
	defer closeOnError(m.Close)
	if spot, ok := standbySpot(at, tunnels, size); ok && standby == nil {
		if m.standby, err = regroup.Listen(spot, key, opts.Silence, m.log); err != nil {
			return nil, err
		}
		defer closeOnError(m.standby.Close)
	}
	cards, err := m.exchangeCards(ctx, rank, size, at.Sign)
	if err != nil {
		return nil, err
	}
	translate(cards, rank, route)
	standbys := standbysOf(cards)
	if m.closedRank = slices.Index(standbys, ""); m.standby != nil && standby == nil {
		m.standby.Start(rank, standbys)
	}
	if tunnels && slices.ContainsFunc(cards, func(c card) bool { return c.host() != cards[rank].host() }) {
		m.relayed = id
	}
	e := engine.New(engine.Config{
		Rank: rank, Size: size, Places: placesOf(cards), Crowded: crowded(cards, rank),
		Silence: opts.Silence, Stall: opts.Stall, Network: m, AfterClose: m.closeService, Log: m.log,
	})
	serve(m.Mesh, e, key.Secret, cards)
	go m.follow(e)
	m.log.Debug("joined", zap.Int("size", size), zap.Strings("transports", names(m.Addresses())),
		zap.Stringer("listen", at.Host), zap.Strings("advertise", at.Sign.Hosts), zap.Bool("crowded", e.Crowded))
	return e, nil
}

// transportKey keeps a transport's own handshakes from opening a link.
func transportKey(linkKey []byte) []byte { return auth.Derive(linkKey, "transport", nil) }

// standbySpot returns where a rank can listen for a recovery. It reports false if few ports are open to other hosts,
// since survivors that could not reach each other would form separate jobs.
func standbySpot(at station.Station, tunnels bool, size int) (station.Station, bool) {
	switch {
	case at.Host.IsLoopback() && !at.Sign.Mapped:
		return station.Station{Host: at.Host}, true
	case at.Ports.Any():
		return at, !tunnels
	}
	return at, at.Ports.Hold(2*size + 2) // links and standbys, should all ranks be here, and the old and new service
}

// secured puts TLS in the place of plain TCP, if the job has TLS.
func secured(transports []transport.Transport, key secure.Key) []transport.Transport {
	transports = slices.Clone(transports)
	for i, t := range transports {
		if key.TLS && t.Name() == "tcp" {
			transports[i] = secure.Transport(key.Secret)
		}
	}
	return transports
}

func (m *member) exchangeCards(ctx context.Context, rank, size int, sign station.Sign) ([]card, error) {
	own := newCard(m.Addresses())
	if own.Sign, own.Compress = sign, m.opts.Compress; m.standby != nil {
		own.Standby = m.standby.Addr()
	}
	table, err := m.session.Join(ctx, rank, size, own.encode(), m.opts.Silence)
	if err != nil {
		return nil, err
	}
	cards := make([]card, size)
	for peer := range cards {
		var ok bool
		if cards[peer], ok = decodeCard(table[peer]); !ok {
			return nil, fmt.Errorf("%w: rank %d's entry in the rank table is unreadable; run the same version of tutti on every rank",
				engine.ErrMismatch, peer)
		}
	}
	return cards, checkReach(cards, rank)
}
