package control

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/tunnel"
)

// These bound what a stopped service can cost a rank. Together they stay under a second.
const (
	writeTimeout = 600 * time.Millisecond
	replyTimeout = 250 * time.Millisecond
)

var (
	errSessionClosed = fmt.Errorf("bootstrap: the session is closed: %w", net.ErrClosed)
	errNotJoined     = errors.New("bootstrap: the session is in no job; call Join first")
	errTimeout       = errors.New("it is not responding")
)

// A Session is one rank's connection to the service. Its methods are safe for concurrent use.
type Session struct {
	id         ID
	open       bool // the service listens on all interfaces
	mux        *yamux.Session
	stream     *yamux.Stream
	in         *inbox
	out        *outbox
	process    heartbeat.Process
	heartbeats heartbeat.Listener
	reader     reader
	entry      entry       // once it has joined
	absent     chan string // answers to Absent
	handover   handover

	entered              atomic.Bool // its request to join is on its way
	joinCalled           atomic.Bool
	size                 atomic.Int64  // 0 until Join succeeds
	host                 atomic.Int64  // the rank in the service's process, if that is not this process
	silentFor            atomic.Int64  // the limit, once the service has been silent for it
	sendsHandled         atomic.Uint64 // how many kindSend events Next has returned and then been called again
	closed               atomic.Bool
	leaveOnce, closeOnce sync.Once
}

func newSession(conn connection, id ID) (s *Session, err error) {
	s = &Session{id: id, open: conn.welcome.Open, in: newInbox(), out: newOutbox(), process: heartbeat.ThisProcess(), absent: make(chan string, 1)}
	s.host.Store(NoRank)
	if s.mux, err = yamux.Client(tunnel.Draining{Conn: heartbeat.Conn{Conn: conn, Hear: s.heartbeats.Hear}}, muxConfig(zap.NewNop())); err != nil {
		return nil, err
	}
	if s.stream, err = s.mux.OpenStream(); err != nil {
		_ = s.mux.Close()
		return nil, err
	}
	go s.out.deliver(s.stream)
	return s, nil
}

// HangUp ends the connection without leaving the job, so the rank is lost.
func (s *Session) HangUp() {
	s.out.finish()
	s.in.drop()
	_ = s.mux.Close()
}

// Route returns the address of this host that reaches the service, which is the best guess at one that peers can dial,
// and the address that it reaches. If the service is open, it listens on all interfaces, so others may come another way.
func (s *Session) Route() (local netip.Addr, service netip.AddrPort, open bool) {
	return addrPortOf(s.mux.LocalAddr()).Addr(), addrPortOf(s.mux.RemoteAddr()), s.open
}

// Key returns a key that only holders of the ID know, for authenticating links between ranks.
func (s *Session) Key() []byte { return s.id.deriveKey("link") }

// Abort tells every rank that the job has failed because of culprit, which may be this rank.
// It has no effect if the job has failed already. Its limits are those of [Session.Publish].
func (s *Session) Abort(culprit int, payload []byte) error {
	return s.announce(message{Kind: kindAborted, Rank: culprit, Body: payload})
}

// Publish sends a payload of at most 4 KiB to every other rank. It returns within a second,
// and after a nil error the payload arrives even if the process exits at once. If the service goes first,
// the session that [Session.Resume] makes sends it again.
func (s *Session) Publish(payload []byte) error {
	return s.announce(message{Kind: kindPublish, Body: payload})
}

// Send sends a payload of at most 4 KiB to one rank, which gets it as a Notified event. It only queues the payload, in order
// with what else this session sends, so thousands can be sent at once. A rank that has gone gets nothing, but one that
// left a final payload answers with that: see [Session.StartLeaving].
func (s *Session) Send(to int, payload []byte) error {
	msg := message{Kind: kindSend, Rank: to, Body: payload}
	if err := s.check(msg, "receiver"); err != nil {
		return err
	}
	if !s.handover.post(s.out, msg) || s.hasEnded() {
		return s.failure(errTimeout)
	}
	return nil
}

// check says why msg cannot be sent. role names what msg.Rank is, for the error.
func (s *Session) check(msg message, role string) error {
	size, err := s.joinedSize()
	if err != nil {
		return err
	}
	if err := checkRank(msg.Rank, size); err != nil {
		return fmt.Errorf("bootstrap: the %s's %w", role, err)
	}
	if len(msg.Body) > MaxPayload {
		return fmt.Errorf("bootstrap: a payload of %d bytes is over the limit of %d", len(msg.Body), MaxPayload)
	}
	return nil
}

// Silent reports whether the session has given the service up for its silence.
func (s *Session) Silent() bool { return s.silentFor.Load() > 0 }

func (s *Session) hasEnded() bool { return s.mux.IsClosed() || s.Silent() }

// announce sends msg, and waits until it is safe for the process to exit.
func (s *Session) announce(msg message) error {
	if err := s.check(msg, "culprit"); err != nil {
		return err
	}
	s.handover.post(s.out, msg)
	if s.hasEnded() {
		return s.failure(io.EOF)
	}
	if err := s.flush(); err != nil {
		return s.failure(err)
	}
	// Exiting with unread data resets the connection, which discards bytes still in flight.
	// The answer to a ping shows that none are.
	pong := make(chan error, 1)
	go func() { // if the answer is late, this runs on until Close
		_, err := s.mux.Ping()
		pong <- err
	}()
	select {
	case err := <-pong:
		if err != nil {
			return s.failure(err)
		}
	case <-time.After(replyTimeout):
	}
	return nil
}

// Close leaves the job and unblocks Join and Next. It returns within a second, and may be called again.
func (s *Session) Close() error {
	s.closeOnce.Do(func() {
		s.closed.Store(true)
		s.StartLeaving(nil)
		if s.flush() == nil {
			timed.Wait(s.mux.CloseChan(), replyTimeout) // the service hangs up once it has queued the event
		}
		s.HangUp()
	})
	return nil // a service that is gone need not be told
}

// StartLeaving leaves the job without waiting, and keeps the session open. [Session.Next] ends once the service has heard.
//
// The service keeps 4 KiB of the final payload. Unless that is empty, it answers any later [Session.Send] to this rank with it,
// as a Notified event from this rank. It also does so, once for each sender, for payloads that this rank has not handled.
// One counts as handled only when Next has been called again after returning it.
func (s *Session) StartLeaving(finalPayload []byte) {
	s.leaveOnce.Do(func() {
		s.handover.post(s.out, message{Kind: kindLeft, Handled: s.sendsHandled.Load(), Body: truncate(finalPayload)})
	})
}

// Hosted reports whether the service is in the process of another rank. That rank is lost if the service falls silent.
func (s *Session) Hosted() bool { return s.host.Load() != NoRank }

// ReplyTimeout returns how long a running service may take to answer, allowing for scheduling delays.
func (s *Session) ReplyTimeout() time.Duration { return replyTimeout + s.heartbeats.Slack() }

func (s *Session) joinedSize() (int, error) {
	size := int(s.size.Load())
	switch {
	case s.closed.Load():
		return 0, errSessionClosed
	case size == 0:
		return 0, errNotJoined
	}
	return size, nil
}

// flush returns once all that has been posted is in the kernel.
func (s *Session) flush() error {
	select {
	case <-s.out.written():
		return nil
	case <-s.mux.CloseChan():
		return io.EOF
	case <-time.After(writeTimeout):
		return errTimeout
	}
}

// broken explains an error of the stream. It does not wrap it, to keep yamux's errors out of the API.
func (s *Session) broken(err error) error {
	switch {
	case s.closed.Load():
		return fmt.Errorf("the session is closed: %w", net.ErrClosed)
	case s.silentFor.Load() > 0:
		return fmt.Errorf("the service at %s %s", s.id.Address(), SilentFor(time.Duration(s.silentFor.Load())))
	case errors.Is(err, io.EOF) || s.mux.IsClosed():
		return fmt.Errorf("the service at %s is gone", s.id.Address())
	}
	return fmt.Errorf("the service at %s failed: %s", s.id.Address(), err.Error())
}

func (s *Session) failure(err error) error { return fmt.Errorf("bootstrap: %w", s.broken(err)) }

// muxConfig is for a session, which has one stream, and uses yamux's pings as heartbeats.
func muxConfig(log *zap.Logger) *yamux.Config {
	config := tunnel.Config(log)
	config.AcceptBacklog = 1
	return config
}
