package job

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/trace"
	"github.com/tutti/tutti/internal/profile"
)

// reportWithin bounds how long Close waits for the collector to take a rank's profile.
const reportWithin = 30 * time.Second

// profiling is a rank's part in its job's profile. The zero value has none.
type profiling struct {
	world     *engine.Comm
	reporter  *profile.Reporter
	collector *profile.Collector // if it is in this process
	// shared says that all ranks are in this process. One goroutine may then close them in turn, so none may wait for the others.
	shared bool
	rescue sync.Once
}

// connect starts to profile a rank of a job that has formed.
func (p *profiling) connect(ctx context.Context, e *engine.Engine, id control.ID, timeline bool) error {
	conn, err := profile.Dial(ctx, id, e.Rank, e.Size)
	if err != nil {
		return fmt.Errorf("cannot reach the collector of the profile: %w", err)
	}
	p.begin(e, conn, timeline)
	if p.collector == nil {
		return nil
	}
	return p.open(ctx)
}

// open waits until all ranks have connected to the collector. Once this rank has left, it could not tell a rank that is
// slow to connect from one that has died.
func (p *profiling) open(ctx context.Context) error {
	if err := p.collector.AwaitCallers(ctx, p.world.Done()); err != nil {
		return fmt.Errorf("%w while waiting for the other ranks to reach the collector of the profile", err)
	}
	p.collector.Begin()
	return nil
}

func (p *profiling) begin(e *engine.Engine, conn net.Conn, timeline bool) {
	p.world, p.reporter = e.World(), profile.Report(e, conn, timeline)
	e.OnError = p.onError
}

// onError saves the profile so far, since the program may exit without calling Close.
func (p *profiling) onError() {
	if isClosed(p.world.Done()) {
		p.rescue.Do(func() {
			ctx, cancel := context.WithTimeout(context.Background(), profile.Hurry)
			defer cancel()
			_ = p.reporter.Finish(profile.Hurry)
			if p.collector != nil { // errors are dropped, since the call's own says more
				_ = p.collector.AwaitEnd(ctx, p.world.Engine().Silence)
				p.collector.Rescue(true)
			}
		})
	} else if p.reporter.Flush() && p.collector != nil {
		p.collector.Rescue(false)
	}
}

// finish sends the rest of the profile once the rank has left. The rank with the collector then waits for the others, and closes it.
func (p *profiling) finish(ctx context.Context) (err error) {
	if p.reporter != nil {
		err = p.report()
	}
	switch {
	case p.collector == nil, p.shared && p.collector.Finished() < p.world.Size:
		return err
	case p.reporter != nil:
		err = cmp.Or(p.awaitOthers(ctx), err)
	}
	return cmp.Or(p.collector.Close(), err)
}

func (p *profiling) report() error {
	failed := false
	p.world.Engine().Inspect(func(_ []trace.PeerCounters, _ bool, failure error) { failed = failure != nil })
	if failed {
		_ = p.reporter.Finish(profile.Hurry) // the collector may be what has failed
	} else if err := p.reporter.Finish(reportWithin); err != nil {
		return fmt.Errorf("this rank's part of the profile has not reached the launcher or rank 0: %w", err)
	}
	return nil
}

func (p *profiling) awaitOthers(ctx context.Context) error {
	if e := p.world.Engine(); e.Stall > 0 {
		defer time.AfterFunc(e.Stall, func() {
			e.Log.Warn("Close is waiting for other ranks to close, to write their profile", zap.String("waitingFor", ranklist.Format(p.collector.Awaited())))
		}).Stop()
	}
	if err := p.collector.AwaitEnd(ctx, p.world.Engine().Silence); err != nil {
		return fmt.Errorf("%w while waiting for the profile of %s", err, ranklist.Format(p.collector.Awaited()))
	}
	return nil
}
