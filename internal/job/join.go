package job

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/netaddr"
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
	if err := r.applySettings(ctx, g, table); err != nil {
		g.abort(err)
		j.closeNewStandby()
		return nil, err
	}
	r.enter(g, standbyRegrouper{r})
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
	return table, table.checkByteOrder()
}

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
	}
	cfg := engine.Config{Rank: j.number, Size: j.size, Places: table.places(), Log: j.log}
	cfg.Oversubscribed, cfg.AnyOversubscribed = table.oversubscribed(j.number)
	n := newServiceNetwork(j, table)
	g := newGeneration(j.rank, n, cfg)
	g.service, g.cannotRecover = serviceUsers{j.id, j.size, table.relaysFor(j.number)}, table.checkStandbys()
	g.serve(j.mesh, j.session.Key(), table, n.failover.accept)
	n.follow(g.engine)
	j.log.Debug("joined", zap.Int("size", j.size), zap.Stringers("transports", j.mesh.Addresses),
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
