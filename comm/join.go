package comm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/job/builtin"
	"github.com/tutti/tutti/internal/job/discover"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

// Init joins the job that started this process, and returns when all its ranks have joined. It supports tutti run, srun,
// mpiexec, mpirun, torchrun and indexed Jobs of Kubernetes. A process that none of them started is the only rank of its job.
// So is a child that a rank starts after Init, which sets TUTTI_CLAIMS in the environment to that end.
// If the launcher gives the ranks no way to find each other, the error says what to set.
// The context limits only the joining, and so does TUTTI_WAIT: by default 10 minutes.
//
// Ranks can also be started by hand, in any order, with TUTTI_RANK and TUTTI_SIZE, and either TUTTI_ID_FILE, a path on
// a shared disk, or TUTTI_ADDR (host:port, where rank 0 listens) and TUTTI_SECRET.
// With TUTTI_JOIN=1 the process joins a running job instead, as by [JoinRunning].
// Traffic between hosts is encrypted, unless TUTTI_TLS is 0.
func Init(ctx context.Context, options ...Option) (*Comm, error) {
	getenv := discover.Enter(os.Getenv)
	transports, transportsErr := builtin.ParseTransports(jobenv.Transport, getenv(jobenv.Transport))
	defaults, defaultsErr := optionsFromEnv(getenv)
	first, idErr := firstIDFromEnv(getenv)
	newcomer, newcomerErr := getenv.Bool(jobenv.Join)
	if err := cmp.Or(transportsErr, defaultsErr, newcomerErr); err != nil {
		return nil, invalid("init", "%w", err)
	}
	options = append(defaults, options...)
	networked := append([]Option{WithTransports(transports...)}, options...)
	if newcomer {
		if idErr != nil {
			return nil, invalid("init", "%w", idErr)
		}
		return JoinRunning(ctx, bootstrap.ID(first), networked...)
	}
	env, err := discover.Find(os.Getenv)
	if err != nil {
		return nil, invalid("init", "%w", err)
	}
	if env.Alone() {
		world, err := joinLocally(ctx, "init", 1, options)
		if err != nil {
			return nil, err
		}
		return world[0], nil
	}
	return join(ctx, first, env.Rank, env.Size, networked, env.Join)
}

// Join becomes one of the size ranks of the job that id names, and returns when all have joined.
// The context limits only the joining.
func Join(ctx context.Context, id bootstrap.ID, rank, size int, options ...Option) (*Comm, error) {
	return join(ctx, control.ID(id), rank, size, options, func(ctx context.Context, r *job.Rank) (*job.Generation, error) {
		return r.Join(ctx, control.ID(id), rank, size)
	})
}

func join(ctx context.Context, first control.ID, rank, size int, options []Option, enter func(context.Context, *job.Rank) (*job.Generation, error)) (*Comm, error) {
	o, err := checkSetup(ctx, "join", size, options)
	if err != nil {
		return nil, err
	}
	if rank < 0 || rank >= size {
		return nil, invalid("join", "rank %d is out of range; give one from 0 to %d", rank, size-1)
	}
	g, err := enter(ctx, job.NewRank(ctx, forNetwork(o, first)))
	if err != nil {
		return nil, joinError(rank, err)
	}
	return worldOf(g), nil
}

// Local returns the n ranks of a job that lives in this process. Use each from a goroutine of its own, and close each.
func Local(ctx context.Context, n int, options ...Option) ([]*Comm, error) {
	return joinLocally(ctx, "local", n, options)
}

func joinLocally(ctx context.Context, op string, n int, options []Option) ([]*Comm, error) {
	o, err := checkSetup(ctx, op, n, options)
	if err != nil {
		return nil, err
	}
	if o.Entrance.Hosted {
		o = forNetwork(o, control.ID{})
	} else if o.Transports == nil {
		o.Transports = []transport.Transport{inproc.New()}
	}
	generations, err := job.Local(ctx, n, o)
	if err != nil {
		return nil, &Error{Op: op, Rank: NoRank, Peer: NoRank, Err: err}
	}
	comms := make([]*Comm, n)
	for rank, g := range generations {
		comms[rank] = worldOf(g)
	}
	return comms, nil
}

func worldOf(g *job.Generation) *Comm { return &Comm{inner: g.World(), generation: g} }

func checkSetup(ctx context.Context, op string, size int, options []Option) (job.Options, error) {
	o, err := resolveOptions(options)
	switch {
	case err != nil:
		return o, invalid(op, "%w", err)
	case ctx == nil:
		return o, invalid(op, "the context is nil; pass context.Background()")
	case size < 1 || size > bootstrap.MaxRanks:
		return o, invalid(op, "a job cannot have %d ranks; give from 1 to %d", size, bootstrap.MaxRanks)
	case ctx.Err() != nil:
		return o, &Error{Op: op, Rank: NoRank, Peer: NoRank, Err: fmt.Errorf("the context had ended already: %w", ctx.Err())}
	}
	return o, nil
}

// A Joining is an [Init] or [Join] running in the background, until it completes or its context ends.
// Its methods are safe for concurrent use. Always call Wait, and close the communicator that it gives.
type Joining struct {
	done chan struct{}
	comm *Comm
	err  error
}

// StartInit begins [Init], and returns at once.
func StartInit(ctx context.Context, options ...Option) *Joining {
	options = slices.Clone(options)
	return startJoining(func() (*Comm, error) { return Init(ctx, options...) })
}

// StartJoin begins [Join], and returns at once. So one goroutine can join as several ranks.
func StartJoin(ctx context.Context, id bootstrap.ID, rank, size int, options ...Option) *Joining {
	options = slices.Clone(options)
	return startJoining(func() (*Comm, error) { return Join(ctx, id, rank, size, options...) })
}

func startJoining(join func() (*Comm, error)) *Joining {
	j := &Joining{done: make(chan struct{})}
	go func() {
		defer close(j.done)
		j.comm, j.err = join()
	}()
	return j
}

// Wait waits for the joining to complete, and returns its result. It may be called any number of times.
func (j *Joining) Wait() (*Comm, error) {
	if j == nil || j.done == nil {
		return nil, invalid("join", "nothing was started; call StartInit or StartJoin")
	}
	<-j.done
	return j.comm, j.err
}

// Done returns a channel that is closed when the joining has completed, for use in a select.
func (j *Joining) Done() <-chan struct{} {
	if j == nil || j.done == nil {
		return closedChannel()
	}
	return j.done
}
