package job

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/control"
)

const (
	// A rank or a newcomer that does not get through tries again after a pause between these.
	firstRetry, maxRetry = 20 * time.Millisecond, time.Second
	// firstCountWithin bounds the wait of a job's first Grow for a service.
	firstCountWithin = time.Second
)

// An Entrance is where newcomers wait for a job to admit them.
type Entrance struct {
	// IDs has one for each address. Unless Hosted is set, it has only that of the job's first generation.
	IDs []control.ID
	// Hosted says that the ranks themselves serve the IDs: on each of those hosts, whichever rank gets the port.
	Hosted bool
}

// A doorkeeper knows how many newcomers are waiting at one service, so that a job which has none finds that out at no cost.
type doorkeeper struct {
	waiting atomic.Int64
	id      atomic.Pointer[control.ID]      // with the address at which the other ranks reach the service
	service atomic.Pointer[control.Service] // if this rank hosts it
	tried   chan struct{}                   // closed once there is a first count, or the first try has failed
	stop    context.CancelFunc
	running sync.WaitGroup
}

// newDoorkeeper starts one. With checks, it warns if no rank has come to serve a hosted entrance.
func newDoorkeeper(e Entrance, checks bool, log *zap.Logger) *doorkeeper {
	ctx, stop := context.WithCancel(context.Background())
	d := &doorkeeper{tried: make(chan struct{}), stop: stop}
	tried := sync.OnceFunc(func() { close(d.tried) })
	if !e.Hosted {
		d.id.Store(&e.IDs[0])
	} else if checks {
		d.running.Go(func() { checkServed(ctx, e.IDs, log) })
	}
	d.running.Go(func() {
		for pause := firstRetry; ctx.Err() == nil; pause = min(2*pause, maxRetry) {
			if d.id.Load() == nil {
				d.host(ctx, e.IDs, log)
			}
			if id := d.id.Load(); id != nil {
				err := control.WatchNewcomers(ctx, *id, func(waiting int) {
					d.waiting.Store(int64(waiting))
					tried()
				})
				log.Debug("cannot watch for newcomers", zap.Error(err))
				d.waiting.Store(0)
			}
			tried()
			timed.Wait(ctx.Done(), pause)
		}
	})
	return d
}

func checkServed(ctx context.Context, ids []control.ID, log *zap.Logger) {
	if timed.Wait(ctx.Done(), FirstWarning) {
		return
	}
	var err error
	for _, id := range ids {
		if err = control.Probe(ctx, id); err == nil {
			return
		}
	}
	if ctx.Err() == nil {
		log.Warn("no rank listens at the join address, so the job cannot grow; name a host that has a rank, and a free port", zap.Error(err))
	}
}

// host starts a service at the first of the IDs' addresses that is this host's, and free.
func (d *doorkeeper) host(ctx context.Context, ids []control.ID, log *zap.Logger) {
	for _, id := range ids {
		name, port, _ := net.SplitHostPort(id.Address())
		ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // a host that is to come may have no address yet
		for _, ip := range ips {
			listen := net.JoinHostPort(ip.Unmap().String(), port)
			dial := listen
			if _, err := netip.ParseAddr(name); err != nil && ip.IsLoopback() && name != "localhost" {
				listen, dial = ":"+port, id.Address() // as on Debian, where only the other hosts know this one's real address
			}
			service, err := control.Listen(listen, control.ServiceConfig{Log: log, TLS: id.TLS()})
			if err != nil {
				continue
			}
			id, _ = id.Via(dial)  // it is as valid as the address that it comes from
			_ = service.Serve(id) // the service is new
			d.service.Store(service)
			d.id.Store(&id)
			return
		}
	}
}

// count returns how many newcomers are waiting. d may be nil.
func (d *doorkeeper) count() int {
	if d == nil {
		return 0
	}
	if !isClosed(d.tried) {
		timed.Wait(d.tried, firstCountWithin)
	}
	return int(d.waiting.Load())
}

// close also ends a service that the rank hosts, at which its generation may have formed. d may be nil.
func (d *doorkeeper) close(ctx context.Context, users serviceUsers) {
	if d == nil {
		return
	}
	d.stop()
	d.running.Wait()
	if service := d.service.Load(); service != nil {
		_ = closeService(ctx, service, serviceUsers{id: users.id, size: users.size}) // it fails only for a relay
	}
}

func (r *Rank) hostsService() bool {
	door := r.door.Load()
	return r.service.Load() != nil || door != nil && door.service.Load() != nil
}

// keepDoor starts the rank's doorkeeper if it needs one, and returns that, or nil.
func (g *Generation) keepDoor() *doorkeeper {
	r := g.rank
	if e := r.opts.Entrance; r.door.Load() == nil && (e.Hosted || len(e.IDs) > 0 && g.engine.Rank == 0) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.current == g && r.door.Load() == nil { // or else nothing would close it
			r.door.Store(newDoorkeeper(e, g.engine.Rank == 0, r.opts.Log))
		}
	}
	return r.door.Load()
}
