package job

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/transport"
)

// flushWithin bounds the wait for the last events of a service to leave through their links.
const flushWithin = time.Second

// A failover is a rank's part in replacing a bootstrap service that has gone. The successor starts a service on loopback,
// and the other ranks reach it through links of the mesh, so it needs no port that the job does not have already.
type failover struct {
	mesh     *mesh.Mesh
	rank     int
	ranks    []control.Liveness
	awaited  atomic.Int64    // the rank that it last waited for, or none
	followed <-chan struct{} // closed when the rank no longer reads events
	ctx      context.Context // ends when the rank leaves
	cancel   context.CancelFunc
	splices  sync.WaitGroup

	serving chan struct{} // closed once this rank is the successor, and has set the fields below
	service *control.Service
	id      control.ID
	arrived <-chan struct{}
}

func newFailover(m *mesh.Mesh, rank int, table rankTable, followed <-chan struct{}) *failover {
	f := &failover{mesh: m, rank: rank, followed: followed, serving: make(chan struct{})}
	for _, info := range table {
		f.ranks = append(f.ranks, control.Liveness{Silence: info.Silence, Process: info.Process})
	}
	f.awaited.Store(control.NoRank)
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f
}

// connect returns a connection to the service of the successor, which may be this rank.
// It fails with [context.DeadlineExceeded] if the successor is silent for its limit.
func (f *failover) connect(ctx context.Context, successor int, left map[int][]byte) (net.Conn, error) {
	if successor == f.rank {
		if err := f.serve(left); err != nil {
			return nil, err
		}
		return control.Connect(ctx, f.id)
	}
	var heartbeats heartbeat.Listener
	heartbeats.Meet(f.ranks[successor].Process)
	f.awaited.Store(int64(successor))
	ctx, cancel := heartbeats.WithLimit(ctx, f.ranks[successor].Silence)
	defer cancel()
	link, err := f.mesh.DialControl(ctx, successor)
	if err != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	near, far := net.Pipe()
	f.splices.Go(func() { linkio.Splice(f.ctx, link, far) })
	return near, nil
}

func (f *failover) serve(left map[int][]byte) (err error) {
	if f.service, err = control.Listen("", control.ServiceConfig{}); err != nil {
		return err
	}
	if f.id, f.arrived, err = f.service.Resume(f.ranks, left, f.alive); err == nil {
		close(f.serving)
	}
	return err
}

// alive reports whether a rank still accepts links.
func (f *failover) alive(rank int) bool {
	if rank == f.rank {
		return !isClosed(f.followed) // otherwise it will never connect, and close would wait for it
	}
	f.awaited.Store(int64(rank))
	ctx, cancel := context.WithTimeout(f.ctx, flushWithin)
	defer cancel()
	link, err := f.mesh.DialControl(ctx, rank)
	if err == nil {
		linkio.Drop(link)
	}
	return err == nil || ctx.Err() != nil // a rank that does not answer counts as alive until its silence limit
}

// accept takes a control link. A lower rank has found that this one is the successor, perhaps before this one knows.
// A higher rank only wants to know that this one is alive.
func (f *failover) accept(peer int, link transport.Link) {
	f.splices.Go(func() {
		if peer < f.rank {
			select {
			case <-f.serving:
			case <-f.followed:
			}
			if isClosed(f.serving) {
				if conn, err := control.Connect(f.ctx, f.id); err == nil {
					linkio.Splice(f.ctx, link, conn)
					return
				}
			}
		}
		ctx, cancel := context.WithTimeout(f.ctx, flushWithin)
		defer cancel()
		_ = link.Close(ctx) // lets the peer read the end of the handshake
	})
}

// close ends the rank's service, once all other ranks have come for the events that it holds for them, and then the mesh.
func (f *failover) close(ctx context.Context) {
	if isClosed(f.serving) {
		select {
		case <-f.arrived:
		case <-ctx.Done():
		}
		_ = closeService(ctx, f.service, serviceUsers{id: f.id, size: len(f.ranks)}) // it fails only for a relay
	}
	f.mesh.Close()
	defer time.AfterFunc(flushWithin+heartbeat.Lag(), f.cancel).Stop()
	f.splices.Wait()
	f.cancel()
}
