package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// JoinRunning waits at the entrance of opts until its job grows, and returns this process's part in that.
func JoinRunning(ctx context.Context, opts Options) (*Generation, error) {
	if len(opts.Entrance.IDs) == 0 {
		return nil, call.Invalid("there is no place at which to wait for the job; give its ID, as in TUTTI_ID, or give all its ranks and newcomers a join address, as in TUTTI_JOIN_ADDR")
	}
	ctx, cancel := new(heartbeat.Listener).WithLimit(ctx, opts.Wait)
	defer cancel()
	var obstacle atomic.Pointer[error] // of the latest try
	state := func() string {
		if err := obstacle.Load(); err != nil {
			return fmt.Sprintf("its ranks must call Grow, and the last try ended so: %v", *err)
		}
		return "its ranks must call Grow"
	}
	defer Remind(func(context.Context) {
		opts.Log.Warn("waiting for a running job to admit this process", zap.String("cause", state()))
	})()
	for pause := firstRetry; ; pause = min(2*pause, growWithin) { // each failed try holds the job up
		invitation, err := apply(ctx, opts, &obstacle)
		if err == nil {
			var g *Generation
			if g, err = accept(ctx, opts, invitation); err == nil {
				return g, nil
			}
			if !errors.Is(err, call.ErrInvalid) && !errors.Is(err, call.ErrMismatch) && !errors.Is(err, netaddr.ErrBusy) && ctx.Err() == nil {
				obstacle.Store(&err)
				timed.Wait(ctx.Done(), pause)
				continue
			}
		}
		if ctx.Err() != nil {
			err = fmt.Errorf("%w while waiting for a running job to admit this process; %s", ctx.Err(), state())
		}
		return nil, err
	}
}

// apply waits at all addresses at once, and returns the first invitation, or the first error that another try would not mend.
func apply(ctx context.Context, opts Options, obstacle *atomic.Pointer[error]) (first control.Invitation, firstErr error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var tries sync.WaitGroup
	var decided atomic.Bool
	for _, id := range opts.Entrance.IDs {
		tries.Go(func() {
			for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
				invitation, err := control.Apply(ctx, id, opts.Launched)
				refusal, refused := errors.AsType[*control.Refusal](err)
				if ctx.Err() == nil && (errors.Is(err, control.ErrTurnedAway) || refused && refusal.Reason == control.Unavailable) {
					obstacle.Store(&err)
					timed.Wait(ctx.Done(), pause)
					continue
				}
				if !decided.Swap(true) {
					first, firstErr = invitation, err
					cancel()
				} else if err == nil {
					invitation.Close()
				}
				return
			}
		})
	}
	tries.Wait()
	return first, firstErr
}

// accept joins the larger job, and waits until the old ranks have chosen it.
func accept(ctx context.Context, opts Options, invitation control.Invitation) (*Generation, error) {
	defer invitation.Close()
	within, cancel := new(heartbeat.Listener).WithLimit(ctx, 2*growWithin) // the old ranks give up first, and say why
	defer cancel()
	g, err := NewRank(ctx, opts).joinGrown(within, invitation.ID, invitation.Rank, invitation.Size)
	if err != nil {
		return nil, err
	}
	if fault := g.barrier(ctx, "grow"); fault != nil {
		_ = g.World().Close() // nothing has used it
		return nil, fault.Err
	}
	g.Newcomer = true
	return g, nil
}

// Rejoin leaves the job, unless the rank has left already, and waits to be admitted again.
func (g *Generation) Rejoin(ctx context.Context) (*Generation, error) {
	g.Discard()
	_ = g.World().Close() // calls that it cuts short say so themselves
	return JoinRunning(ctx, g.rank.opts)
}
