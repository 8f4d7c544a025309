package bootstrap

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"
	"unique"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/secure"
)

const (
	handshakeTimeout = 30 * time.Second
	drainTimeout     = time.Second // for the last messages to or from a rank
	drainPerRank     = 50 * time.Millisecond
	maxDrain         = 30 * time.Second
	acceptRetryDelay = 50 * time.Millisecond
	endedJobsKept    = 1024 // so that latecomers and launchers can learn how a job ended
)

// A Service hands out IDs and serves the jobs that they name. Its methods are safe for concurrent use.
type Service struct {
	listener *net.TCPListener
	addr     netip.AddrPort
	log      *zap.Logger
	tls      bool
	gate     secure.Gate
	running  sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	jobs    map[uint64]*job
	ended   []uint64         // oldest first
	members map[*member]bool // every connection; true once it has a stream
}

// An Option adjusts a [Service].
type Option func(*Service)

// WithLogger makes the service log to log. By default it logs nothing.
func WithLogger(log *zap.Logger) Option {
	return func(s *Service) { s.log = cmp.Or(log, s.log) }
}

// WithTLS makes the jobs of [Service.NewID] encrypt their connections. Their IDs tell the ranks so.
func WithTLS() Option {
	return func(s *Service) { s.tls = true }
}

// Listen starts a service on addr, the "host:port" that ranks will dial. Port 0 picks a free port,
// and an empty addr means a free port on loopback.
func Listen(addr string, opts ...Option) (*Service, error) {
	resolved, err := net.ResolveTCPAddr("tcp", cmp.Or(addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("bootstrap: cannot listen on %q: %w; give host:port, with port 0 for a free one", addr, err)
	}
	if resolved.IP == nil || resolved.IP.IsUnspecified() || resolved.Zone != "" {
		return nil, fmt.Errorf("bootstrap: %q cannot go into an ID; give the address of this host that ranks should dial", addr)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("bootstrap: %w; give an address of this host and a free port, or port 0", err)
	}
	s := &Service{
		listener: listener,
		addr:     addrPort(listener.Addr()),
		log:      zap.NewNop(),
		jobs:     map[uint64]*job{},
		members:  map[*member]bool{},
	}
	for _, opt := range opts {
		if opt != nil {
			opt(s)
		}
	}
	s.running.Go(s.accept)
	return s, nil
}

func addrPort(addr net.Addr) netip.AddrPort {
	mapped := addr.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(mapped.Addr().Unmap(), mapped.Port())
}

// Addr returns the address that the service listens on.
func (s *Service) Addr() netip.AddrPort { return s.addr }

// NewID starts a job and returns its ID. An ID serves one job, once.
func (s *Service) NewID() (ID, error) {
	// Random job numbers let a service tell its own IDs from those of an earlier one on the same port.
	var random [8 + secretSize]byte
	rand.Read(random[:])
	id := ID{addr: s.addr, tls: s.tls, job: binary.BigEndian.Uint64(random[:]), secret: unique.Make([secretSize]byte(random[8:]))}
	if err := s.Serve(id); err != nil {
		return ID{}, err
	}
	return id, nil
}

// Serve starts a job with an ID from [SharedID]. A service takes one such job.
func (s *Service) Serve(id ID) error {
	if id == (ID{}) {
		return errZeroID
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("bootstrap: the service is closed")
	}
	if s.jobs[id.job] != nil {
		return errors.New("bootstrap: the service has had a job with such an ID; close it and listen again")
	}
	s.jobs[id.job] = &job{id: id, members: map[int]*member{}, culprit: -1, onEnd: func() { s.retire(id) }}
	return nil
}

// retire notes that a job has ended, and forgets the one that ended longest ago. The caller holds the lock.
func (s *Service) retire(id ID) {
	s.log.Debug("job ended", zap.Stringer("job", id), zap.String("reason", s.jobs[id.job].ended.Text))
	if s.ended = append(s.ended, id.job); len(s.ended) > endedJobsKept {
		delete(s.jobs, s.ended[0])
		s.ended = s.ended[1:]
	}
}

// Exited is for launchers: it tells the job that a rank's process is gone. If the rank never joined, present and
// future joiners get an error that names it. If it did, Exited waits, at most a second, until the service has read
// all that the rank sent, so that [Service.Culprit] takes it into account.
func (s *Service) Exited(id ID, rank int) {
	var m *member
	s.mu.Lock()
	if j := s.jobs[id.job]; j != nil {
		m = j.exited(rank)
	}
	s.mu.Unlock()
	if m != nil {
		// The deadline matters only if another process has inherited the socket.
		_ = m.conn.SetDeadline(time.Now().Add(drainTimeout))
		<-m.gone
	}
}

// Culprit returns the rank blamed by the job's first Lost or Aborted event, or the rank whose going kept the job
// from forming. It answers for running jobs and for the last 1,024 that ended, also after Close.
func (s *Service) Culprit(id ID) (rank int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.job]; j != nil && j.culprit >= 0 {
		return j.culprit, true
	}
	return 0, false
}

// Close stops the service. It first delivers the tables and events already queued, so a program may call it as soon
// as its own rank has joined. Ranks then hear no more of each other from it. A rank that does not read delays Close
// by a second, or in a job of over 20 ranks by 50 ms for each, up to 30 s.
func (s *Service) Close() error {
	defer s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	for _, j := range s.jobs {
		j.end(&Refusal{Abandoned, noRank, "the bootstrap service was closed; keep it open until every rank has joined"})
	}
	drain := min(max(drainTimeout, drainPerRank*time.Duration(len(s.members))), maxDrain)
	for m, hasStream := range s.members {
		m.finish()
		if hasStream {
			_ = m.conn.SetDeadline(time.Now().Add(drain))
		} else {
			_ = m.conn.Close()
		}
	}
	return s.listener.Close()
}

func (s *Service) accept() {
	for {
		conn, err := s.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("cannot accept a connection", zap.Error(err))
			time.Sleep(acceptRetryDelay) // descriptors may come free
			continue
		}
		leaveGate := s.gate.Enter(func() { _ = conn.Close() })
		s.running.Go(func() {
			defer leaveGate()
			if err := s.serve(newMember(conn), leaveGate); err != nil {
				s.log.Debug("connection dropped", zap.Stringer("from", conn.RemoteAddr()), zap.Error(err))
			}
		})
	}
}

// serve runs one connection from its handshake to its end.
func (s *Service) serve(m *member, leaveGate func()) error {
	defer s.drop(m)
	if !s.track(m, false) {
		return net.ErrClosed
	}
	conn, j, err := s.authenticate(m.conn)
	if err != nil {
		return err
	}
	leaveGate()
	if _, err := conn.Write([]byte{welcome}); err != nil {
		return err
	}
	mux, err := yamux.Server(drainingConn{conn}, muxConfig(s.log))
	if err != nil {
		return err
	}
	defer func() { _ = mux.Close() }()
	stream, err := mux.AcceptStream()
	if err != nil {
		return err
	}
	if !s.track(m, true) {
		return net.ErrClosed
	}
	s.running.Go(func() { m.deliver(stream) })

	for more := true; more; {
		var msg message
		msg, err = readMessage(stream, max(maxCard, maxNote))
		s.mu.Lock()
		if more = err == nil && j.handle(m, msg); !more {
			j.remove(m, Lost)
		}
		s.mu.Unlock()
	}
	return err
}

func (s *Service) authenticate(conn net.Conn) (secured net.Conn, j *job, err error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	secured, _, err = secure.Server(conn, func(hello []byte) (secure.Key, bool) {
		if len(hello) != 8 {
			return secure.Key{}, false
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if j = s.jobs[binary.BigEndian.Uint64(hello)]; j == nil {
			return secure.Key{}, false
		}
		return j.id.sessionKey(), true
	})
	_ = conn.SetDeadline(time.Time{})
	return secured, j, err
}

// track records m for Close, and reports false if Close has already run.
func (s *Service) track(m *member, hasStream bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members[m] = hasStream
	return !s.closed
}

func (s *Service) drop(m *member) {
	m.finish()
	_ = m.conn.Close()
	close(m.gone)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m)
}
