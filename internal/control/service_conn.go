package control

import (
	"encoding/binary"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/internal/net/tunnel"
)

const (
	handshakeTimeout = 30 * time.Second
	acceptRetryDelay = 10 * time.Millisecond
	// maxAcceptFailures is how many failures in a row show that descriptors are not coming free.
	maxAcceptFailures = 100
)

func (s *Service) accept() {
	for failures := 0; ; {
		conn, err := s.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if !s.gate.MakeRoom() {
				failures++
				s.cannotAccept(err, failures)
			}
			time.Sleep(acceptRetryDelay) // descriptors may come free
			continue
		}
		failures = 0
		leaveGate := s.gate.Enter(func() { _ = conn.Close() })
		s.running.Go(func() {
			defer leaveGate()
			if err := s.serve(newMember(conn), leaveGate); err != nil {
				s.log.Debug("connection dropped", zap.Stringer("from", conn.RemoteAddr()), zap.Error(err))
			}
		})
	}
}

// cannotAccept fails the jobs that are forming, if this process has long had no descriptors to accept their ranks with.
func (s *Service) cannotAccept(err error, failures int) {
	if failures == maxAcceptFailures {
		s.log.Warn("cannot accept a connection", zap.Error(err))
	}
	if failures%maxAcceptFailures != 0 || !secure.OutOfDescriptors(err) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if absent := j.size - len(j.members); !j.formed && absent > 0 {
			j.end(Refuse(Abandoned, NoRank, "the process of the bootstrap service is "+secure.ShortBy(absent+1).Error()))
		}
	}
}

// serve runs one connection from its handshake to its end.
func (s *Service) serve(m *member, leaveGate func()) error {
	defer s.drop(m)
	if !s.track(m, false) {
		return net.ErrClosed
	}
	conn, j, err := s.authenticate(m.conn)
	if errors.Is(err, auth.ErrWrongKey) {
		s.warnOfRejection.Do(func() { s.log.Warn("turned away a rank", zap.Stringer("from", m.conn.RemoteAddr()), zap.Error(err)) })
	}
	if err != nil {
		return err
	}
	purpose, err := readMessage(conn, maxFrame)
	if err != nil {
		return err
	}
	leaveGate()
	_ = conn.SetDeadline(time.Time{})
	switch forRequests := j.id.job == requestJob; {
	case purpose.Kind == kindRequest && forRequests:
		return s.serveRequest(purpose, conn)
	case purpose.Kind == kindRelay && !forRequests:
		return s.serveRelay(j, purpose.Rank, conn)
	case purpose.Kind == kindSession && !forRequests:
		s.renew(j)
		return s.serveSession(j, m, conn)
	case (purpose.Kind == kindApply || purpose.Kind == kindWatch) && !forRequests:
		return s.serveWaiting(j, m, purpose, conn)
	case purpose.Kind == kindAdmit && !forRequests:
		return s.serveAdmit(j, purpose, conn)
	}
	return errors.New("the connection has no known purpose")
}

// serveSession serves the connection of one rank's Session until it ends.
func (s *Service) serveSession(j *job, m *member, conn net.Conn) error {
	welcome := message{Kind: kindWelcome, Open: s.addr.Addr().IsUnspecified()}
	if _, err := conn.Write(welcome.frame()); err != nil {
		return err
	}
	mux, err := yamux.Server(tunnel.Draining{Conn: heartbeat.Conn{Conn: conn, Hear: m.heartbeats.Hear}}, muxConfig(s.log))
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

	for first := true; ; first = false {
		msg, err := readMessage(stream, maxFrame)
		s.mu.Lock()
		goesOn := err == nil && s.dispatch(j, m, msg, first)
		if !goesOn {
			j.remove(m, kindLost)
		}
		s.mu.Unlock()
		if !goesOn {
			return err
		}
	}
}

// dispatch acts on a message of a session, and reports whether the session goes on. The caller holds the lock.
func (s *Service) dispatch(j *job, m *member, msg message, first bool) bool {
	switch {
	case !first:
		return j.handle(m, msg)
	case msg.Kind == kindJoin:
		s.enroll(j, m, msg.Entry)
	case msg.Kind == kindDecline:
		j.decline(msg.Rank, string(msg.Body))
	default:
		return false
	}
	return true
}

// enroll answers a request to join, and starts to watch the new member. The caller holds the lock.
func (s *Service) enroll(j *job, m *member, e *entry) {
	if err := e.check(); err != nil {
		m.refuse(Refuse(Conflict, NoRank, err.Error()))
		return
	}
	m.heartbeats.Meet(e.Process)
	m.out.post(message{Kind: kindProcess, Body: s.process[:]}.frame())
	if j.join(m, e, e.Process == s.process) {
		s.watch(j, m, e.Silence)
	}
}

func (s *Service) authenticate(conn net.Conn) (secured net.Conn, j *job, err error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	secured, _, err = secure.Server(conn, func(hello []byte) (secure.Key, bool) {
		if len(hello) != 8 {
			return secure.Key{}, false
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		number := binary.BigEndian.Uint64(hello)
		j = s.jobs[number]
		if number == requestJob {
			j = s.requests
		}
		if j == nil {
			return secure.Key{}, false
		}
		return j.id.sessionKey(), true
	})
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
	m.out.finish()
	_ = m.conn.Close()
	close(m.gone)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m)
}
