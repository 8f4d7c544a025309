package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// Join returns one rank of the job that id names, once all have joined.
func Join(ctx context.Context, id control.ID, rank, size int, opts Options) (*engine.Engine, error) {
	return join(ctx, id, rank, size, opts, nil)
}

// join takes the standby of the job that this one follows, if any, and leaves that open if it fails.
func join(ctx context.Context, id control.ID, rank, size int, opts Options, standby *recovery.Standby) (_ *engine.Engine, err error) {
	m := &member{
		opts: opts, id: id, standby: standby, log: opts.Log.With(zap.Int("rank", rank)),
		followed: make(chan struct{}), failureHeard: make(chan struct{}),
	}
	first := standby == nil // a recovery keeps what was settled then
	wait := startJoinLog(m.log, first)
	defer wait.stop()
	if m.session, err = control.Dial(ctx, id); err != nil {
		return nil, err
	}
	var e *engine.Engine
	defer func() {
		if err != nil && e != nil {
			e.World().Abort(err)
			_ = e.World().Close() // the first error says more
		} else if err != nil {
			m.abandon(m.standby != standby)
		}
	}()
	var route netaddr.Route
	route.Local, route.Service, route.Open = m.session.Route()
	own, err := m.listen(ctx, id, rank, size, route)
	if err == nil && first && rank == 0 {
		own.orders, err = m.giveOrders(ctx, id, size)
	}
	if err != nil {
		if !errors.As(err, new(*control.Refusal)) {
			m.session.Decline(rank, err.Error()) // many launchers would let the others wait
		}
		return nil, err
	}
	wait.session.Store(m.session)
	cards, err := m.exchangeCards(ctx, rank, size, own)
	wait.stop()
	if err != nil {
		return nil, err
	}
	hosts := standbyHosts(cards)
	translate(cards, rank, route)
	standbys := standbysOf(cards)
	m.closedRank = slices.Index(standbys, "")
	if m.standby != standby {
		m.standby.Start(ctx, rank, standbys, hosts)
	}
	m.relayed = slices.ContainsFunc(cards, func(c card) bool { return c.Relays && c.host() != own.host() })
	crowded, anyCrowded := crowding(cards, rank)
	e = engine.New(engine.Config{
		Rank: rank, Size: size, Places: placesOf(cards), Crowded: crowded, AnyCrowded: anyCrowded,
		Silence: opts.Silence, Stall: opts.Stall, Network: m, AfterClose: m.afterClose, Log: m.log,
	})
	m.succession = newSuccession(m.Mesh, rank, pulsesOf(cards), m.followed)
	serve(m.Mesh, e, m.session.Key(), cards, m.succession.accept)
	following, stop := context.WithCancel(context.Background())
	m.stopFollowing = stop
	go m.follow(following, e)
	m.log.Debug("joined", zap.Int("size", size), zap.Strings("transports", names(own.Addresses)),
		zap.Any("listen", own.Addresses), zap.Strings("advertise", own.Advertised.Hosts), zap.Bool("crowded", e.Crowded))
	if first {
		if err := m.obey(ctx, e, id, cards[0].orders); err != nil {
			return nil, err
		}
	} else {
		m.opts.equip(e)
	}
	return e, nil
}

// abandon releases what a failed join has opened.
func (m *member) abandon(ownsStandby bool) {
	if ownsStandby {
		m.standby.Close()
	}
	if m.Mesh != nil {
		m.Close()
	}
	_ = m.profiling.finish(context.Background()) // it has nothing to write
	_ = m.session.Close()
}

func (m *member) exchangeCards(ctx context.Context, rank, size int, own card) ([]card, error) {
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
	if refusal := cards[0].Refusal; refusal != "" {
		return nil, engine.Invalid("%s", refusal)
	}
	if err := checkReach(cards, rank); err != nil {
		return nil, errors.Join(err, m.Unusable())
	}
	return cards, checkByteOrder(cards)
}
