package comm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/jobenv"
)

const (
	serviceWait     = 10 * time.Minute
	firstRetryPause = 10 * time.Millisecond
	maxRetryPause   = 200 * time.Millisecond
	// failedJobLinger lets the ranks that are between two tries learn why the job failed.
	failedJobLinger = 2 * maxRetryPause
)

// joinByHand joins a job that has no launcher, so that rank 0 hosts its service.
func joinByHand(ctx context.Context, s seat, o job.Options) (e *engine.Engine, err error) {
	log := o.Log.With(zap.Int("rank", s.rank))
	if s.rank == 0 {
		if o.Service, err = hostService(s, log); err != nil {
			return nil, fmt.Errorf("%w: rank 0 cannot listen on %s=%s: %w", ErrInvalid, jobenv.Addr, s.addr, err)
		}
	}
	e, err = awaitService(ctx, s.addr, log, func() (*engine.Engine, error) { return job.Join(ctx, s.id, s.rank, s.size, o) })
	if err != nil && o.Service != nil {
		sleep(ctx, failedJobLinger)
		_ = o.Service.Close() // it can only fail to close its listener
	}
	return e, err
}

func hostService(s seat, log *zap.Logger) (*bootstrap.Service, error) {
	service, err := bootstrap.Listen(listenAddress(s.addr), bootstrap.WithLogger(log))
	if err != nil {
		return nil, err
	}
	if err := service.Serve(s.id); err != nil {
		return nil, errors.Join(err, service.Close())
	}
	return service, nil
}

// listenAddress turns a host name into all interfaces, since other ranks may resolve it to any of them.
func listenAddress(addr string) string {
	host, port, _ := net.SplitHostPort(addr) // SharedID has checked it
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") {
		return addr
	}
	return ":" + port
}

// awaitService calls join until the service is there, and now and then logs what it is waiting for.
func awaitService(ctx context.Context, addr string, log *zap.Logger, join func() (*engine.Engine, error)) (*engine.Engine, error) {
	const advice = "start rank 0 on that host, and give every rank the same " + jobenv.Addr
	start := time.Now()
	warnings := startWaitLog(log.With(zap.String("address", addr)))
	defer warnings.stop()
	var absence error // why the last try found no service
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		e, err := join()
		refusal, refused := errors.AsType[*bootstrap.Refusal](err)
		switch {
		case refused && refusal.Reason == bootstrap.Unavailable:
			absence = refusal
		case err == nil || refused || ctx.Err() == nil || absence == nil:
			return e, err
		}
		warnings.tried(absence)
		if !sleep(ctx, pause) {
			return nil, fmt.Errorf("%w while waiting for rank 0 at %s: %w; %s", ctx.Err(), addr, absence, advice)
		}
		if time.Since(start) >= serviceWait {
			return nil, fmt.Errorf("gave up after %v of waiting for rank 0 at %s: %w; %s", serviceWait, addr, absence, advice)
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
