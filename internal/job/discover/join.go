package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	firstRetryPause = 10 * time.Millisecond
	maxRetryPause   = 200 * time.Millisecond
	// failedJobLinger lets the ranks that are between two tries learn why the job failed.
	failedJobLinger = 2 * maxRetryPause
)

// errNoMoreTries is how a method says that trying again is useless.
var errNoMoreTries = errors.New("gave up")

// Join finds the job, makes r this rank of it, and returns once all ranks have joined.
func (e *RankEnv) Join(ctx context.Context, r *job.Rank) (*job.Generation, error) {
	d, err := e.discovery(r.SharedPort())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", call.ErrInvalid, err)
	}
	return d.join(ctx, r)
}

func (d discovery) join(ctx context.Context, r *job.Rank) (g *job.Generation, err error) {
	ctx, cancel := new(heartbeat.Listener).WithLimit(ctx, d.wait)
	defer cancel()
	warnings := startWaitLog(r.Log().With(zap.Int("rank", d.rank)), d.method, d.origin)
	defer warnings.stop()
	defer d.method.cleanUp()
	var service *control.Service
	if d.rank == 0 {
		service, err = d.method.prepare(ctx, r)
		r.Host(service)
	}
	if err == nil {
		g, err = d.await(ctx, warnings, func(id control.ID) (*job.Generation, error) { return r.Join(ctx, id, d.rank, d.size) })
	}
	if err == nil {
		return g, nil
	}
	if errors.Is(context.Cause(ctx), heartbeat.ErrLimit) {
		err = fmt.Errorf("gave up after %v, which %s can raise: %w", d.wait, jobenv.Wait, err)
	}
	if service != nil {
		timed.Wait(ctx.Done(), failedJobLinger)
		_ = service.Close() // it can only fail to close its listener
	}
	return nil, err
}

// await calls join until the service is there.
func (d discovery) await(ctx context.Context, warnings *waitLog, join func(control.ID) (*job.Generation, error)) (*job.Generation, error) {
	try := func() (*job.Generation, error) {
		ids, err := d.method.find(ctx)
		if err != nil {
			return nil, err
		}
		id, err := firstToAnswer(ctx, ids)
		if err != nil {
			return nil, err
		}
		warnings.joining.Store(true)
		defer warnings.joining.Store(false)
		if d.tls != secure.BetweenHosts {
			id = id.WithTLS(d.tls)
		}
		return join(id)
	}
	awaited, advice := d.method.describe()
	var lastErr error // why the last try found no service
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		g, err := try()
		refusal, refused := errors.AsType[*control.Refusal](err)
		switch {
		case refused && refusal.Reason == control.Unavailable:
			lastErr = refusal
		case errors.Is(err, errNoMoreTries):
			return nil, fmt.Errorf("cannot reach %s: %w; %s", awaited, lastErr, advice)
		case err == nil || refused || ctx.Err() == nil || lastErr == nil:
			return g, err
		}
		warnings.lastTry.Store(&failedTry{lastErr, time.Now()})
		if timed.Wait(ctx.Done(), pause) || ctx.Err() != nil {
			return nil, fmt.Errorf("%w while waiting for %s: %w; %s", ctx.Err(), awaited, lastErr, advice)
		}
	}
}

// headStart is how long an address is tried alone before the next is tried beside it.
const headStart = 500 * time.Millisecond

// firstToAnswer returns the ID whose service is there and has its secret.
func firstToAnswer(ctx context.Context, ids []control.ID) (control.ID, error) {
	if len(ids) == 1 {
		return ids[0], nil
	}
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		id  control.ID
		err error
	}
	outcomes := make(chan outcome, len(ids))
	var refusals []string
	for untried := ids; len(refusals) < len(ids); {
		var next <-chan time.Time
		if len(untried) > 0 {
			id := untried[0]
			untried, next = untried[1:], time.After(headStart)
			probes.Go(func() { outcomes <- outcome{id, control.Probe(ctx, id)} })
		}
		select {
		case o := <-outcomes:
			refusal, ok := errors.AsType[*control.Refusal](o.err)
			if !ok || refusal.Reason != control.Unavailable {
				return o.id, o.err
			}
			refusals = append(refusals, refusal.Text)
		case <-next:
		}
	}
	return control.ID{}, unavailable("%s", strings.Join(slices.Compact(refusals), "; "))
}

// A waitLog logs that a rank is looking for the service. Once it has found it, package job logs which ranks are missing.
type waitLog struct {
	lastTry atomic.Pointer[failedTry]
	joining atomic.Bool
	stop    func()
}

type failedTry struct {
	err  error
	when time.Time
}

func startWaitLog(log *zap.Logger, v method, origin string) *waitLog {
	awaited, _ := v.describe()
	w := new(waitLog)
	w.stop = job.Remind(func(context.Context) {
		if origin != "" {
			log.Warn(origin)
			origin = ""
		}
		if try := w.lastTry.Load(); try != nil && time.Since(try.when) < job.FirstWarning {
			log.Warn("waiting for "+awaited, zap.NamedError("cause", try.err))
		} else if !w.joining.Load() {
			log.Warn("waiting for the bootstrap service to answer, or for other ranks to join")
		}
	})
	return w
}
