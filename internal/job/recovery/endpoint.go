// Package recovery lets the survivors of a job agree on who they are, and start a new job.
//
// Every rank has an [Endpoint]: a listener that outlives the generations of the job, under the rank's original number.
// An endpoint does one thing: it sends its rank's status, and every change of that, to each watcher that connects.
//
// To recover, a rank takes as its leader the lowest rank not known to be gone, says so in its status, and watches that rank.
// The leader watches everybody. Once all ranks that are not gone follow it, and are a quorum, it starts a bootstrap service
// and invites them to a view: the membership of the new job. If the join fails, all make another attempt.
//
// No message names a generation. So a rank whose join succeeded, and whose new job then failed, can recover together with
// one whose join failed.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
)

// ErrExcluded means that the others have given up on this rank.
var ErrExcluded = errors.New("the other ranks have given up on this one, which did not answer in time, and have evicted it")

var errClosed = fmt.Errorf("this rank has left the job: %w", net.ErrClosed)

const nobody = -1

// An Endpoint is how the other ranks find this one after a failure.
// Call Start once, and then Recover after each failure. Only Close may be called at the same time as those.
type Endpoint struct {
	listener listener
	listenAt netaddr.Binding
	key      secure.Key
	silence  time.Duration
	dial     func(ctx context.Context, network, addr string) (net.Conn, error) // tests put partitions here
	log      *zap.Logger
	running  sync.WaitGroup

	life     context.Context         // ends when the rank withdraws
	withdraw context.CancelCauseFunc // makes this rank gone for the others

	// Start sets these. Only Recover changes the last three.
	addrs      []string
	hosts      []int // equal for the ranks of one host
	members    []int // the current generation, in original numbers
	neighbours map[int]*neighbour
	attempts   uint64

	// mu guards the rest. Only Start and Recover write it, except for watchers, watchedBy and status.Exited,
	// so they may read the other fields without the lock.
	mu        sync.Mutex
	watchers  map[*net.TCPConn]watcherConn
	watchedBy map[int]bool // the neighbours that have been sent a status
	rank      int
	status    status
	hosted    view           // the last that this rank made as leader
	invited   map[int]uint64 // the attempts that it answers, by rank
	changed   chan struct{}
}

// Listen starts an endpoint. Another rank counts as gone once it has been silent for the limit; zero is no limit.
func Listen(at netaddr.Binding, key secure.Key, silence time.Duration, log *zap.Logger) (*Endpoint, error) {
	var socket *net.TCPListener
	err := at.Ports.Try(func(port uint16) (err error) {
		socket, err = sys.ListenTCP(context.Background(), netip.AddrPortFrom(at.Host, port))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for recovery: %w", err)
	}
	e := &Endpoint{
		listener:   listener{TCPListener: socket},
		listenAt:   at,
		key:        secure.Key{Secret: auth.Derive(key.Secret, "endpoint", nil), TLS: key.TLS},
		silence:    silence,
		dial:       sys.Dialer().DialContext,
		log:        log,
		neighbours: map[int]*neighbour{},
		watchers:   map[*net.TCPConn]watcherConn{},
		watchedBy:  map[int]bool{},
		rank:       nobody,
		status:     status{Leader: nobody},
		changed:    make(chan struct{}),
	}
	life, end := context.WithCancelCause(context.Background())
	e.life, e.withdraw = life, func(cause error) {
		end(cause)
		_ = socket.Close()
	}
	e.running.Go(e.accept)
	if silence > 0 {
		e.running.Go(func() { heartbeat.ReportLag(silence, life.Done(), e.serveWhileBusy) })
	}
	return e, nil
}

// Addr returns the address for the rank table.
func (e *Endpoint) Addr() string { return e.listener.Addr().String() }

// Start gives the endpoint its rank and the addresses of all endpoints, its own included, once the first job has formed.
// Ranks with equal hosts must reach each other without a network. If any address is empty, the job cannot recover.
func (e *Endpoint) Start(ctx context.Context, rank int, addrs []string, hosts []int) {
	e.addrs, e.hosts = slices.Clone(addrs), hosts
	e.members = ranksExcept(len(addrs), nil)
	e.update(func() { e.rank = rank })
	if !slices.Contains(addrs, "") {
		e.connectNeighbours(ctx)
	}
}

// Close makes this rank gone for the others, and ends a Recover in progress. It may be called again.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.withdraw(errClosed)
	e.mu.Unlock()
	e.running.Wait()
}

// OnEviction has f called, in a goroutine of its own, if the other ranks give up on this one.
func (e *Endpoint) OnEviction(f func()) {
	context.AfterFunc(e.life, func() {
		if errors.Is(context.Cause(e.life), ErrExcluded) {
			f()
		}
	})
}

// spawn starts a goroutine for which Close waits, or reports false if that is too late.
func (e *Endpoint) spawn(f func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() != nil {
		return false
	}
	e.running.Go(f)
	return true
}

// update makes a change that watchers should hear of. Slices in the status are replaced, never written.
func (e *Endpoint) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	close(e.changed)
	e.changed = make(chan struct{})
}

// statusFor returns what to tell a rank, and a channel that is closed when that may have changed.
func (e *Endpoint) statusFor(rank int) (status, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	st := e.status
	if attempt, ok := e.invited[rank]; ok {
		st.Invitation = &invitation{Attempt: attempt, View: e.hosted}
	}
	return st, e.changed
}
