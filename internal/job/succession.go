package job

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/transport"
)

// flushWithin bounds the wait for the last events of a service to leave through their links.
const flushWithin = time.Second

// A succession is a rank's part in serving its job once the first bootstrap service has gone. The new service listens on
// loopback, and other ranks reach it through links of the mesh, so it needs no port that the job does not have already.
type succession struct {
	mesh     *mesh.Mesh
	rank     int
	ranks    []control.Pulse
	late     atomic.Int64    // the rank that it last waited for, or none
	followed <-chan struct{} // closed when the rank follows the job no longer
	ctx      context.Context // ends as it leaves
	cancel   context.CancelFunc
	splices  sync.WaitGroup

	serving chan struct{} // closed once this rank does, and the rest is set
	service *bootstrap.Service
	id      control.ID
	arrived <-chan struct{}
}

func newSuccession(m *mesh.Mesh, rank int, ranks []control.Pulse, followed <-chan struct{}) *succession {
	s := &succession{mesh: m, rank: rank, ranks: ranks, followed: followed, serving: make(chan struct{})}
	s.late.Store(control.NoRank)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// connect returns a connection to the service of the successor, which may be this rank.
// It fails with [context.DeadlineExceeded] if that is silent for the limit.
func (s *succession) connect(ctx context.Context, successor int, left map[int][]byte) (net.Conn, error) {
	if successor == s.rank {
		if err := s.serve(control.Remainder{Ranks: s.ranks, Left: left}); err != nil {
			return nil, err
		}
		return control.Connect(ctx, s.id)
	}
	var signs heartbeat.Listener
	signs.Meet(s.ranks[successor].Process)
	s.late.Store(int64(successor))
	ctx, cancel := signs.WithLimit(ctx, s.ranks[successor].Silence)
	defer cancel()
	link, err := s.mesh.DialControl(ctx, successor)
	if err != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	near, far := net.Pipe()
	s.splices.Go(func() { linkio.Splice(s.ctx, link, far) })
	return near, nil
}

func (s *succession) serve(job control.Remainder) (err error) {
	if s.service, err = bootstrap.Listen(""); err != nil {
		return err
	}
	if s.id, s.arrived, err = control.JobsOf(s.service).Resume(job, s.alive); err == nil {
		close(s.serving)
	}
	return err
}

// alive reports whether a rank still takes links.
func (s *succession) alive(rank int) bool {
	if rank == s.rank {
		return true
	}
	s.late.Store(int64(rank))
	ctx, cancel := context.WithTimeout(s.ctx, flushWithin)
	defer cancel()
	link, err := s.mesh.DialControl(ctx, rank)
	if err == nil {
		linkio.Drop(link)
	}
	return err == nil || ctx.Err() != nil // one that does not answer has until the silence limit
}

// accept takes a link from a lower rank that has found this one to be the successor, perhaps before this one has.
// A higher rank only wants to know that this one is alive.
func (s *succession) accept(peer int, link transport.Link) {
	s.splices.Go(func() {
		if peer < s.rank {
			select {
			case <-s.serving:
			case <-s.followed:
			}
			if s.isServing() {
				if conn, err := control.Connect(s.ctx, s.id); err == nil {
					linkio.Splice(s.ctx, link, conn)
					return
				}
			}
		}
		ctx, cancel := context.WithTimeout(s.ctx, flushWithin)
		defer cancel()
		_ = link.Close(ctx) // lets the peer read the end of the handshake
	})
}

func (s *succession) isServing() bool {
	select {
	case <-s.serving:
		return true
	default:
		return false
	}
}

// close ends the rank's service, once all others have come for the news that it holds for them, and then the mesh.
func (s *succession) close(patience context.Context) {
	if s.isServing() {
		select {
		case <-s.arrived:
		case <-patience.Done():
		}
		linger(patience, s.service, s.id, len(s.ranks))
		_ = s.service.Close() // nothing is lost with a listener
	}
	s.mesh.Close()
	defer time.AfterFunc(flushWithin+heartbeat.Lag(), s.cancel).Stop()
	s.splices.Wait()
	s.cancel()
}

// linger keeps a service a little longer. Ranks mostly close together, and then none need take it over.
func linger(patience context.Context, service *bootstrap.Service, id control.ID, size int) {
	select {
	case <-control.JobsOf(service).Done(id):
	case <-time.After(min(50*time.Millisecond+time.Duration(size)*time.Millisecond, 2*time.Second)):
	case <-patience.Done():
	}
}
