package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// Join makes r the rank with that number in the job that id names, and returns once all size ranks have joined.
// After an error r is as it was before, and may try again.
func (r *Rank) Join(ctx context.Context, id control.ID, number, size int) (*Generation, error) {
	j := &joiner{rank: r, id: id, number: number, size: size, log: r.opts.Log.With(zap.Int("rank", number))}
	table, err := j.exchange(ctx)
	if err != nil {
		j.close()
		return nil, err
	}
	g := j.start(ctx, table)
	if err := r.applySettings(ctx, g, j.mesh, table); err != nil {
		g.World().Abort(err)
		_ = g.World().Close() // the cause says more
		j.closeNewStandby()
		return nil, err
	}
	r.enter(g, r)
	return g, nil
}

// A joiner is one attempt to join. It owns the session and the mesh until start gives them to a generation.
type joiner struct {
	rank         *Rank
	id           control.ID
	number, size int
	log          *zap.Logger

	session *control.Session
	route   netaddr.Route
	mesh    *mesh.Mesh
}

// exchange connects to the bootstrap service, opens the rank's endpoints, and trades its entry for the rank table.
func (j *joiner) exchange(ctx context.Context) (_ rankTable, err error) {
	var wait joinLog
	if !j.rank.rejoins { // package recovery logs its own waits
		defer Remind(func(ctx context.Context) { wait.warn(ctx, j.log) })()
	}
	if j.session, err = control.Dial(ctx, j.id); err != nil {
		return nil, err
	}
	j.route.Local, j.route.Service, j.route.Open = j.session.Route()
	own, err := j.listen(ctx)
	if err == nil && j.number == 0 {
		own.Settings, err = j.rank.decideSettings(ctx, j.id, j.size)
	}
	if err != nil {
		if !errors.As(err, new(*control.Refusal)) {
			j.session.Decline(j.number, err.Error()) // many launchers would let the other ranks wait
		}
		return nil, err
	}
	wait.session.Store(j.session)
	entries, err := j.session.Join(ctx, j.number, j.size, control.Encode(own), own.Silence)
	if err != nil {
		return nil, err
	}
	table, err := decodeRankTable(entries)
	if err != nil {
		return nil, err
	}
	if refusal := table[0].Settings.Refusal; refusal != "" {
		return nil, call.Invalid("%s", refusal)
	}
	if err := table.checkReach(j.number); err != nil {
		return nil, errors.Join(err, j.mesh.Unusable)
	}
	return table, cmp.Or(table.checkByteOrder(), table.checkTLS())
}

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
		Host: at.Host, Rank: j.number, Size: j.size, Key: transportKey(key.Secret), TLS: key.TLS == secure.Always,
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
	own.Endpoints, own.Advertised, own.Bound = j.mesh.Addresses, at.Advertised, at.Host
	own.TLS, own.Compress, own.Silence, own.Rejoins = key.TLS, r.opts.Compress, r.opts.Silence, r.rejoins
	own.Vote = r.latestVote()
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

// start returns a running generation.
func (j *joiner) start(ctx context.Context, table rankTable) *Generation {
	own, listening := table[j.number], map[string]string{}
	for _, a := range j.mesh.Addresses {
		listening[a.String()] = string(a.Addr)
	}
	hosts := table.standbyHosts() // before the addresses are translated, so that all ranks agree
	table.translate(j.number, j.route)
	if r := j.rank; r.standby != nil && !r.rejoins {
		r.standby.Start(ctx, j.number, table.standbys(), hosts)
		// The program may be stuck, and another rank needs the port.
		r.standby.OnEviction(func() { r.door.Swap(nil).close(context.Background(), serviceUsers{}) })
	}
	cfg := engine.Config{Rank: j.number, Size: j.size, Places: table.places(), Home: table.home(j.number), Log: j.log}
	cfg.Oversubscribed, cfg.AnyOversubscribed = table.oversubscribed(j.number)
	n := newServiceNetwork(j, table)
	g := newGeneration(j.rank, n, cfg)
	g.service, g.cannotRecover, g.tally = serviceUsers{j.id, j.size, table.relaysFor(j.number)}, table.checkStandbys(), table.tally()
	g.serve(j.mesh, j.session.Key(), table, n.failover.accept)
	n.follow(g.engine)
	j.log.Debug("joined", zap.Int("size", j.size), zap.Stringers("transports", j.mesh.Addresses), zap.Stringer("tls", own.TLS),
		zap.Any("listen", listening), zap.Strings("advertise", own.Advertised.Hosts), zap.Bool("crowded", cfg.Oversubscribed))
	return g
}

// close releases what a failed exchange has opened.
func (j *joiner) close() {
	j.closeNewStandby()
	if j.mesh != nil {
		j.mesh.Close()
	}
	_ = j.rank.endProfile(context.Background()) // it has nothing to write
	if j.session != nil {
		_ = j.session.Close()
	}
}

// closeNewStandby leaves open the standby of an earlier generation, through which the recovery tries again.
func (j *joiner) closeNewStandby() {
	if r := j.rank; r.standby != nil && !r.rejoins {
		r.standby.Close()
		r.standby = nil
	}
}

// A rank that waits to join logs that after FirstWarning, and then at each WarningInterval.
const (
	FirstWarning    = 5 * time.Second
	WarningInterval = 30 * time.Second
)

// Remind calls warn at those times, until stop is called.
func Remind(warn func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for pause := FirstWarning; !timed.Wait(ctx.Done(), pause); pause = WarningInterval {
			warn(ctx)
		}
	})
	return func() { cancel(); running.Wait() }
}

// A joinLog logs what a joining rank is waiting for.
type joinLog struct {
	session atomic.Pointer[control.Session] // set once the rank has asked to join
}

func (l *joinLog) warn(ctx context.Context, log *zap.Logger) {
	var absent string
	if session := l.session.Load(); session != nil {
		absent = session.Absent(ctx)
	}
	if absent != "" {
		log.Warn("waiting for other ranks to join", zap.String("absent", absent))
	} else if ctx.Err() == nil {
		log.Warn("waiting for the bootstrap service to answer")
	}
}
