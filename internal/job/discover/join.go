package discover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

const (
	firstRetryPause = 10 * time.Millisecond
	maxRetryPause   = 200 * time.Millisecond
	// failedJobLinger lets the ranks that are between two tries learn why the job failed.
	failedJobLinger = 2 * maxRetryPause
)

// errHopeless is a venue's way to say that the last try was the last.
var errHopeless = errors.New("gave up")

// Join returns the rank once all have joined.
func (s *Seat) Join(ctx context.Context, o job.Options) (*engine.Engine, error) {
	m, err := s.meeting(o.SharedPort())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", engine.ErrInvalid, err)
	}
	return m.join(ctx, o)
}

func (m meeting) join(ctx context.Context, o job.Options) (e *engine.Engine, err error) {
	ctx, cancel := new(heartbeat.Listener).WithLimit(ctx, m.wait)
	defer cancel()
	warnings := startWaitLog(o.Log.With(zap.Int("rank", m.rank)), m.venue)
	defer warnings.stop()
	defer m.venue.tidy()
	if m.rank == 0 {
		err = m.venue.prepare(ctx, &o)
	}
	if err == nil {
		e, err = await(ctx, m.venue, warnings, func(id control.ID) (*engine.Engine, error) { return job.Join(ctx, id, m.rank, m.size, o) })
	}
	if err == nil {
		return e, nil
	}
	if errors.Is(context.Cause(ctx), heartbeat.ErrLimit) {
		err = fmt.Errorf("gave up after %v, which %s can raise: %w", m.wait, jobenv.Wait, err)
	}
	if o.Service != nil {
		sleep(ctx, failedJobLinger)
		_ = o.Service.Close() // it can only fail to close its listener
	}
	return nil, err
}

// await calls join until the service is there.
func await(ctx context.Context, v venue, warnings *waitLog, join func(control.ID) (*engine.Engine, error)) (*engine.Engine, error) {
	try := func() (*engine.Engine, error) {
		ids, err := v.find(ctx)
		if err != nil {
			return nil, err
		}
		id, err := firstToAnswer(ctx, ids)
		if err != nil {
			return nil, err
		}
		warnings.joining.Store(true)
		defer warnings.joining.Store(false)
		return join(id)
	}
	awaited, advice := v.describe()
	var absence error // why the last try found no service
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		e, err := try()
		refusal, refused := errors.AsType[*control.Refusal](err)
		switch {
		case refused && refusal.Reason == control.Unavailable:
			absence = refusal
		case errors.Is(err, errHopeless):
			return nil, fmt.Errorf("cannot reach %s: %w; %s", awaited, absence, advice)
		case err == nil || refused || ctx.Err() == nil || absence == nil:
			return e, err
		}
		warnings.tried(absence)
		if !sleep(ctx, pause) {
			return nil, fmt.Errorf("%w while waiting for %s: %w; %s", ctx.Err(), awaited, absence, advice)
		}
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
