package job

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/transport"
)

// A Generation is a rank's part in one fixed set of ranks. It ends when its world is closed, or by Shrink.
// It shares no engine and no link with the next, so no message or state of a failed generation can reach a new one.
type Generation struct {
	engine.Network
	// Newcomer says that the rank has joined a running job to be in this generation.
	Newcomer bool
	// Grown says that the generation was formed to admit newcomers.
	Grown bool

	rank          *Rank
	tally         vote                   // of the rank table
	shrunk        atomic.Pointer[shrunk] // by an agreement, until Shrink takes it
	engine        *engine.Engine
	service       serviceUsers
	cannotRecover error         // why Shrink is impossible, if it is
	ended         chan struct{} // closed once the rank has released the service and the profile
}

// newGeneration starts an engine for r. The caller fills in the part of cfg that says where the ranks run, and the logger.
// The engine has no links until serve is called.
func newGeneration(r *Rank, n engine.Network, cfg engine.Config) *Generation {
	g := &Generation{Network: n, rank: r, ended: make(chan struct{})}
	cfg.Silence, cfg.Stall, cfg.Network, cfg.AfterClose = r.opts.Silence, r.opts.Stall, g, g.afterClose
	g.engine = engine.New(cfg)
	return g
}

// World returns the communicator of all ranks of the generation.
func (g *Generation) World() *engine.Comm { return g.engine.World() }

// Options returns the rank's.
func (g *Generation) Options() Options { return g.rank.opts }

// serve has the mesh give its links to the engine.
func (g *Generation) serve(m *mesh.Mesh, key []byte, table rankTable, onControlLink func(int, transport.Link)) {
	own := g.engine.Rank
	m.Serve(mesh.Job{
		Rank: own, Size: len(table), Key: key, Control: onControlLink,
		TLS: table[own].TLS, Remote: func(rank int) bool { return table[rank].remote(table[own]) },
		Addresses:  func(rank int) []mesh.Address { return table[rank].Endpoints },
		Compresses: func(rank int) bool { return table[rank].Compress || table[own].Compress },
	}, g.engine)
}

// configure gives the engine the rank's delay, tuning table and observers, before the program can use it.
func (g *Generation) configure() {
	o := &g.rank.opts
	g.engine.Far = g.rank.far
	if world := g.World(); o.Tuning != nil {
		world.SetTuning(o.Tuning)
		if world.Rank == 0 && o.TuningPath != "" && !slices.Contains(o.Tuning.Shapes(), world.Shape()) {
			g.engine.Log.Warn("the tuning file is for another shape of job, so the defaults apply; run 'tutti tune' for this one",
				zap.String("file", o.TuningPath), zap.Stringer("job", world.Shape()), zap.Stringers("tuned", o.Tuning.Shapes()))
		}
	}
	for _, observer := range o.Observers {
		g.engine.Observe(observer)
	}
}

// distribute passes rank 0's data down a binary tree. A broadcast would count as a collective, and so shift the
// numbers by which errors name the program's collectives.
func (g *Generation) distribute(ctx context.Context, data []byte) error {
	world := g.World()
	if world.Rank > 0 {
		if fault := world.Do(ctx, []call.Call{{Kind: call.Recv, Peer: (world.Rank - 1) / 2, Elem: element.Byte, Dst: data}}, nil); fault != nil {
			return fault.Err
		}
	}
	var sends []call.Call
	for child := 2*world.Rank + 1; child < min(2*world.Rank+3, world.Size); child++ {
		sends = append(sends, call.Call{Kind: call.Send, Peer: child, Elem: element.Byte, Src: data})
	}
	if fault := world.Do(ctx, sends, nil); fault != nil {
		return fault.Err
	}
	return nil
}

// Leave is called by the engine as the world closes. Unless Shrink is the cause, the rank is then gone for good.
func (g *Generation) Leave(ctx context.Context, last engine.ControlEvent) {
	g.Network.Leave(ctx, last)
	if next := g.rank.exit(g); next != nil {
		next.withdraw()
		g.rank.door.Swap(nil).close(ctx, g.service)
	}
}

func (g *Generation) afterClose(ctx context.Context) error {
	defer close(g.ended)
	return g.rank.release(ctx, g.service)
}

// Shrink fails and closes the generation. It returns the next one, of all ranks that do the same, and the numbers of
// those that do not. Unless patience is zero, it evicts ranks that are later than that.
func (g *Generation) Shrink(ctx context.Context, patience time.Duration) (next *Generation, gone []int, err error) {
	s := g.shrunk.Swap(nil)
	if s == nil {
		s = new(g.recover(ctx, patience))
	}
	return s.next, s.gone, s.err
}

// Discard closes the generation that an agreement has kept for Shrink, if there is one.
func (g *Generation) Discard() {
	if next := g.Recovered(); next != nil {
		_ = next.World().Close() // nothing has used it
	}
}

// Recovered hands over that generation, or returns nil.
func (g *Generation) Recovered() *Generation {
	if s := g.shrunk.Swap(nil); s != nil {
		return s.next
	}
	return nil
}

// regroup is Shrink with no regard to agreements.
func (g *Generation) regroup(ctx context.Context, patience time.Duration) (next *Generation, gone []int, err error) {
	if g.cannotRecover != nil {
		return nil, nil, g.cannotRecover
	}
	lost, fault := g.engine.Revoke()
	if fault != nil {
		return nil, nil, fault.Err
	}
	regrouper := g.rank.exit(g)
	if regrouper == nil {
		return nil, nil, call.ErrClosed
	}
	_ = g.World().Close() // it has failed, so messages may have been lost anyway
	<-g.ended             // another goroutine may be the one that is closing it
	if next, gone, err = regrouper.regroup(ctx, lost, patience); err != nil {
		g.rank.door.Swap(nil).close(ctx, serviceUsers{})
	}
	return next, gone, err
}
