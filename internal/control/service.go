package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	drainTimeout  = time.Second // for the last messages to or from a rank
	drainPerRank  = 50 * time.Millisecond
	maxDrain      = 30 * time.Second
	endedJobsKept = 1024 // so that latecomers and launchers can learn how a job ended
)

// A ServiceConfig adjusts a [Service]. The zero value is valid.
type ServiceConfig struct {
	Log           *zap.Logger // nil logs nothing
	TLS           secure.Mode // of the jobs that the service makes IDs for
	RequestSecret *string     // if it is set, those who hold it can get IDs by [RequestID]
}

// A Service makes IDs and serves the jobs that they name: it gathers each job's rank table, passes on its control events,
// and reports ranks that exit or fall silent. Package bootstrap wraps it for users. Its methods are safe for concurrent use.
type Service struct {
	listener        *net.TCPListener
	addr            netip.AddrPort
	log             *zap.Logger
	tls             secure.Mode
	requests        *job // only holds the ID that authenticates requests for IDs; nil if the service takes none
	gate            secure.Gate
	process         heartbeat.Process
	warnOfRejection sync.Once // warns of the first rank with the wrong secret or mode
	running         sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	jobs    map[uint64]*job
	named   map[string]*job  // the last that was requested under each name, until it ends
	ended   []uint64         // oldest first
	members map[*member]bool // every connection; true once it has a session's stream
}

// Listen starts a service on addr, the "host:port" that ranks will dial. Port 0 picks a free port,
// and an empty addr means a free port on loopback. With no host it listens on all interfaces, and then has no address
// for [Service.NewID].
func Listen(addr string, config ServiceConfig) (*Service, error) {
	resolved, err := net.ResolveTCPAddr("tcp", cmp.Or(addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("bootstrap: cannot listen on %q: %w; give host:port, with port 0 for a free one", addr, err)
	}
	if resolved.Zone != "" {
		return nil, errNotDialable(addr)
	}
	listener, err := sys.ListenTCP(context.Background(), resolved.AddrPort())
	if err != nil {
		return nil, fmt.Errorf("bootstrap: %w; give an address of this host and a free port", err)
	}
	s := &Service{
		listener: listener,
		addr:     addrPortOf(listener.Addr()),
		log:      cmp.Or(config.Log, zap.NewNop()),
		tls:      config.TLS,
		process:  heartbeat.ThisProcess(),
		jobs:     map[uint64]*job{},
		named:    map[string]*job{},
		members:  map[*member]bool{},
	}
	if config.RequestSecret != nil {
		id, err := requestServiceID("localhost:1", *config.RequestSecret) // only dialers need the address
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		s.requests = &job{id: id}
	}
	s.running.Go(s.accept)
	return s, nil
}

func errNotDialable(addr string) error {
	return fmt.Errorf("bootstrap: %q cannot go into an ID; give the address of this host that ranks should dial", addr)
}

// Addr returns the address that the service listens on.
func (s *Service) Addr() netip.AddrPort { return s.addr }

// NewID starts a job and returns its ID. An ID serves one job, once.
func (s *Service) NewID() (ID, error) {
	if s.addr.Addr().IsUnspecified() {
		return ID{}, errNotDialable(s.addr.String())
	}
	id := RandomID(s.addr, s.tls)
	if err := s.Serve(id); err != nil {
		return ID{}, err
	}
	return id, nil
}

// Serve starts a job with an ID from [SharedID]. A service takes one job with each such ID.
func (s *Service) Serve(id ID) error {
	if id == (ID{}) {
		return errZeroID
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.start(id)
	return err
}

// Done returns a channel that is closed once the job has failed, or all its ranks have left.
func (s *Service) Done(id ID) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.job]; j != nil {
		return j.done.Done()
	}
	forgotten := make(chan struct{})
	close(forgotten)
	return forgotten
}

// Exited tells the job that a rank's process is gone. If the rank never joined, present and future joiners get
// an error that names it. If it did, Exited waits, at most a second, until the service has read all that the rank
// sent, so that [Service.Culprit] takes it into account.
func (s *Service) Exited(id ID, rank int) {
	var m *member
	s.mu.Lock()
	if j := s.jobs[id.job]; j != nil {
		m = j.members[rank]
		if m == nil && !j.formed && j.ended == nil {
			j.abandon(rank)
		}
		if j.exited == NoRank {
			j.exited = rank
		}
	}
	s.mu.Unlock()
	if m != nil {
		// The deadline matters only if another process has inherited the socket.
		_ = m.conn.SetDeadline(time.Now().Add(drainTimeout))
		<-m.gone
	}
}

// Decline is [Session.Decline] on behalf of a rank. It does nothing if that rank has joined, and reports whether it has.
func (s *Service) Decline(id ID, rank int, why string) (joined bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[id.job]
	if j == nil {
		return false
	}
	j.decline(rank, why)
	return j.formed || j.members[rank] != nil
}

// Culprit returns the rank blamed by the job's first Lost or Aborted event, or the rank whose loss kept the job
// from forming. It answers for running jobs and for the last 1,024 that ended, also once the service is closed.
func (s *Service) Culprit(id ID) (rank int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.job]; j != nil && j.culprit >= 0 {
		return j.culprit, true
	}
	return 0, false
}

// start adds a job. The caller holds the lock.
func (s *Service) start(id ID) (*job, error) {
	if s.closed {
		return nil, errors.New("bootstrap: the service is closed")
	}
	if s.jobs[id.job] != nil {
		return nil, errors.New("bootstrap: the service has had a job with such an ID; close it and listen again")
	}
	s.jobs[id.job] = newJobState(id, s.retire)
	return s.jobs[id.job], nil
}

// retire records that a job has ended, and forgets the one that ended longest ago. The caller holds the lock.
func (s *Service) retire(j *job) {
	if s.named[j.name] == j {
		delete(s.named, j.name)
	}
	s.ended = append(s.ended, j.id.job)
	if oldest := s.jobs[s.ended[0]]; len(s.ended) > endedJobsKept && len(oldest.admission.watchers) > 0 {
		s.ended = append(s.ended[1:], oldest.id.job) // it has grown into a job that is running
	}
	if len(s.ended) > endedJobsKept {
		delete(s.jobs, s.ended[0])
		s.ended = s.ended[1:]
	}
	level := zap.DebugLevel
	if j.expiry != nil { // it was requested, and its start has been logged
		j.expiry.Stop()
		level = zap.InfoLevel
	}
	s.log.Log(level, "job ended", zap.Stringer("job", j.id), zap.String("name", j.name), zap.Int("ranks", j.size),
		zap.String("outcome", j.outcome()), zap.Int("jobs", s.live()))
	j.name = ""
}

// live returns the number of jobs that have not ended. The caller holds the lock.
func (s *Service) live() int { return len(s.jobs) - len(s.ended) }

// Close stops the service, after it has delivered what is queued. bootstrap.Service.Close says how long that may take.
func (s *Service) Close() error {
	defer s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	for _, j := range s.jobs {
		j.handOver()
		j.end(Refuse(Abandoned, NoRank, "the bootstrap service was closed; keep it open until every rank has joined"))
	}
	drain := min(max(drainTimeout, drainPerRank*time.Duration(len(s.members))), maxDrain)
	for m, hasStream := range s.members {
		if hasStream {
			_ = m.conn.SetDeadline(time.Now().Add(drain))
		} else {
			_ = m.conn.Close()
		}
		m.out.finish(goodbye)
	}
	return s.listener.Close()
}
