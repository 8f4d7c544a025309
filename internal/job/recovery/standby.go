// Package recovery lets the survivors of a job agree on who they are, and start a new job.
//
// Every rank has a standby: a listener that outlives the generations of the job, under the rank's original number.
// A standby does one thing: it keeps whoever connects up to date with its rank's status. To regroup, a rank announces
// that it follows the lowest rank not known to be gone, and watches that one. This leader watches everybody. Once all
// who are not gone follow it, and are a quorum, it starts a bootstrap service and invites them. If the join fails, all
// ask again.
//
// Generations appear nowhere on the wire. So a rank whose join succeeded, and whose new job then failed, meets one
// whose join failed as an equal.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
)

// ErrExcluded means that the others have given up on this rank.
var ErrExcluded = errors.New("the other ranks have given up on this one, which did not answer in time")

var errClosed = fmt.Errorf("this rank has left the job: %w", net.ErrClosed)

const nobody = -1

// A Standby is how the other ranks find this one after a failure.
type Standby struct {
	listener *net.TCPListener
	station  netaddr.Station
	key      secure.Key
	silence  time.Duration
	dial     func(ctx context.Context, network, addr string) (net.Conn, error) // tests put partitions here
	sharedID func(addr, secret string, tls bool) (control.ID, error)           // slow by design, so tests replace it
	log      *zap.Logger
	gate     secure.Gate
	unheard  atomic.Int32 // connections that have been accepted, and whose hello has yet to be read
	inOrder  sync.RWMutex // while it is locked, only one goroutine accepts
	running  sync.WaitGroup

	life   context.Context
	retire context.CancelCauseFunc // makes this rank gone for the others

	// Start sets these. Only Regroup changes the last three.
	addrs      []string
	hosts      []int // equal for the ranks of one host
	members    []int // the current generation, in original numbers
	neighbours map[int]*neighbour
	tickets    uint64

	// Start and Regroup need no lock to read what only they write, which is all but the maps of watchers and Exited.
	mu        sync.Mutex
	watchers  map[*net.TCPConn]watching
	watchedBy map[int]bool // the neighbours that have had a status
	rank      int
	status    status
	hosted    plan           // the last that this rank made
	invited   map[int]uint64 // the tickets that it answers, by rank
	changed   chan struct{}
}

// Listen starts a standby. A rank that is silent for so long counts as gone; zero is for ever.
func Listen(at netaddr.Station, key secure.Key, silence time.Duration, log *zap.Logger) (*Standby, error) {
	var listener *net.TCPListener
	err := at.Ports.Try(func(port uint16) (err error) {
		listener, err = sys.ListenTCP(context.Background(), netip.AddrPortFrom(at.Host, port))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for recovery: %w", err)
	}
	s := &Standby{
		listener:   listener,
		station:    at,
		key:        secure.Key{Secret: auth.Derive(key.Secret, "standby", nil), TLS: key.TLS},
		silence:    silence,
		dial:       sys.Dialer().DialContext,
		sharedID:   control.SharedID,
		log:        log,
		neighbours: map[int]*neighbour{},
		watchers:   map[*net.TCPConn]watching{},
		watchedBy:  map[int]bool{},
		rank:       nobody,
		status:     status{Follows: nobody},
		changed:    make(chan struct{}),
	}
	life, end := context.WithCancelCause(context.Background())
	s.life, s.retire = life, func(cause error) {
		end(cause)
		_ = listener.Close()
	}
	s.running.Go(s.accept)
	if silence > 0 {
		s.running.Go(func() { heartbeat.ReportLag(silence, life.Done(), s.hurry) })
	}
	return s, nil
}

// Addr returns the address for the rank table.
func (s *Standby) Addr() string { return s.listener.Addr().String() }

// Start gives the standby its rank and what it should dial for everybody, itself included, once the first job has formed.
// Ranks with equal hosts must reach each other without a network. An empty address is a job that cannot recover.
func (s *Standby) Start(ctx context.Context, rank int, addrs []string, hosts []int) {
	s.addrs, s.hosts = slices.Clone(addrs), hosts
	s.members = ranksExcept(len(addrs), nil)
	s.update(func() { s.rank = rank })
	if !slices.Contains(addrs, "") {
		s.meetNeighbours(ctx)
	}
}

// Close makes this rank gone for the others, and ends a Regroup in progress. It may be called again.
func (s *Standby) Close() {
	s.mu.Lock()
	s.retire(errClosed)
	s.mu.Unlock()
	s.running.Wait()
}

// spawn starts a goroutine for which Close waits, or reports false if that is too late.
func (s *Standby) spawn(f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.running.Go(f)
	return true
}

// update makes a change that watchers should hear of. Slices in the status are replaced, never written.
func (s *Standby) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// statusFor returns what to tell a rank, and a channel that is closed when that may have changed.
func (s *Standby) statusFor(rank int) (status, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.status
	if ticket, ok := s.invited[rank]; ok {
		st.Invitation = &invitation{Ticket: ticket, Plan: s.hosted}
	}
	return st, s.changed
}
