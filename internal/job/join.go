package job

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/mesh"
	"github.com/tutti/tutti/internal/regroup"
	"github.com/tutti/tutti/internal/secure"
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
	host, key := m.session.LocalAddr(), secure.Key{Secret: m.session.Key(), TLS: id.TLS()}
	if m.Mesh, err = mesh.Listen(ctx, secured(opts.Transports, key), transport.Config{Host: host, Rank: rank, Ranks: size}, m.log); err != nil {
		return nil, err
	}
	defer closeOnError(m.Close)
	if standby == nil {
		if m.standby, err = regroup.Listen(host, key, opts.Silence, m.log); err != nil {
			return nil, err
		}
		defer closeOnError(m.standby.Close)
	}
	cards, err := m.exchangeCards(ctx, rank, size)
	if err != nil {
		return nil, err
	}
	if standby == nil {
		m.standby.Start(rank, standbysOf(cards))
	}
	e := engine.New(engine.Config{
		Rank: rank, Size: size, Places: placesOf(cards), Crowded: crowded(cards, rank),
		Silence: opts.Silence, Stall: opts.Stall, Network: m, Log: m.log,
	})
	serve(m.Mesh, e, key.Secret, cards)
	go m.follow(e)
	m.log.Debug("joined", zap.Int("size", size), zap.Strings("transports", names(m.Addresses())), zap.Bool("crowded", e.Crowded))
	return e, nil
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

func (m *member) exchangeCards(ctx context.Context, rank, size int) ([]card, error) {
	own := newCard(m.Addresses())
	own.Standby = m.standby.Addr()
	encoded, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	table, err := m.session.Join(ctx, rank, size, encoded, m.opts.Silence)
	if err != nil {
		return nil, err
	}
	cards := make([]card, size)
	for peer := range cards {
		if err := json.Unmarshal(table[peer], &cards[peer]); err != nil {
			return nil, fmt.Errorf("%w: rank %d's entry in the rank table is unreadable; run the same version of tutti on every rank",
				engine.ErrMismatch, peer)
		}
	}
	return cards, checkReach(cards, rank)
}

func standbysOf(cards []card) []string {
	addrs := make([]string, len(cards))
	for rank, c := range cards {
		addrs[rank] = c.Standby
	}
	return addrs
}
