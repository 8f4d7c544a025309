package comm

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

// Init joins the job that started this process, and returns when all its ranks have. The launcher describes the job
// in TUTTI_RANK, TUTTI_SIZE and TUTTI_ID. A process that has none of them gets a world of one.
// The context bounds the joining only.
//
// Ranks can also be started by hand, in any order, with TUTTI_ADDR (host:port) and TUTTI_SECRET in place of TUTTI_ID,
// and TUTTI_TLS=1 to encrypt. Rank 0 then listens on that address, and the others wait up to 10 minutes for it.
func Init(ctx context.Context, options ...Option) (*Comm, error) {
	fromEnv, err := transportsFromEnv()
	if err != nil {
		return nil, invalid("init", "%w", err)
	}
	defaults, err := optionsFromEnv()
	if err != nil {
		return nil, invalid("init", "%w", err)
	}
	options = append(defaults, options...)
	if !envDescribesJob() {
		world, err := Local(ctx, 1, options...)
		if err != nil {
			return nil, err
		}
		return world[0], nil
	}
	s, err := seatFromEnv()
	if err != nil {
		return nil, invalid("init", "%w", err)
	}
	return s.join(ctx, append([]Option{WithTransports(fromEnv...)}, options...))
}

// Join becomes one of the size ranks of the job that id names, and returns when all have joined.
// The context bounds the joining only.
func Join(ctx context.Context, id bootstrap.ID, rank, size int, options ...Option) (*Comm, error) {
	return seat{id: id, rank: rank, size: size}.join(ctx, options)
}

func (s seat) join(ctx context.Context, options []Option) (*Comm, error) {
	o, err := checkSetup(ctx, "join", s.size, options)
	if err != nil {
		return nil, err
	}
	if s.rank < 0 || s.rank >= s.size {
		return nil, invalid("join", "rank %d is out of range; give one from 0 to %d", s.rank, s.size-1)
	}
	if o.Transports == nil {
		o.Transports = defaultTransports()
	}
	var e *engine.Engine
	if s.addr != "" {
		e, err = joinByHand(ctx, s, o)
	} else {
		e, err = job.Join(ctx, s.id, s.rank, s.size, o)
	}
	if err != nil {
		return nil, joinError(s.rank, err)
	}
	return &Comm{team: e.World()}, nil
}

// Local returns the n ranks of a job that lives in this process. Use each from a goroutine of its own, and close each.
func Local(ctx context.Context, n int, options ...Option) ([]*Comm, error) {
	o, err := checkSetup(ctx, "local", n, options)
	if err != nil {
		return nil, err
	}
	if o.Transports == nil {
		o.Transports = []transport.Transport{inproc.New()}
	}
	engines, err := job.Local(ctx, n, o)
	if err != nil {
		return nil, &Error{Op: "local", Rank: NoRank, Peer: NoRank, Err: err}
	}
	comms := make([]*Comm, n)
	for rank, e := range engines {
		comms[rank] = &Comm{team: e.World()}
	}
	return comms, nil
}

func checkSetup(ctx context.Context, op string, size int, options []Option) (job.Options, error) {
	o, err := settle(options)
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
