package bootstrap

import (
	"context"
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

	"github.com/tutti/tutti/internal/auth"
	"github.com/tutti/tutti/internal/secure"
)

// These bound what a stopped service can cost a rank. Together they stay under a second.
const (
	writeTimeout = 600 * time.Millisecond
	replyTimeout = 250 * time.Millisecond
)

var (
	errSessionClosed = fmt.Errorf("bootstrap: the session is closed: %w", net.ErrClosed)
	errNotJoined     = errors.New("bootstrap: the session is in no job; call Join first")
)

// A Session is one rank's connection to the service. Its methods are safe for concurrent use.
type Session struct {
	id     ID
	mux    *yamux.Session
	stream *yamux.Stream

	joinCalled atomic.Bool
	size       atomic.Int64 // 0 until Join succeeds
	closed     atomic.Bool
	closeOnce  sync.Once
	reading    sync.Mutex
}

// Dial connects to the service that made id. The context governs only the connecting.
func Dial(ctx context.Context, id ID) (*Session, error) {
	if id == (ID{}) {
		return nil, errZeroID
	}
	return secure.Redial(ctx, func() (*Session, error) { return dial(ctx, id) })
}

func dial(ctx context.Context, id ID) (*Session, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", id.address())
	if err != nil {
		return nil, fmt.Errorf("bootstrap: cannot reach the service: %w; check that it is still running", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	s, err := openSession(conn, id)
	if !stop() {
		if err == nil {
			_ = s.mux.Close()
		}
		err = ctx.Err()
	}
	if err == nil {
		return s, nil
	}
	_ = conn.Close()
	switch {
	case errors.Is(err, auth.ErrUnknownHello):
		err = &Refusal{NoSuchJob, noRank, "unknown or ended job; get a new ID from the running service"}
	case errors.Is(err, auth.ErrWrongKey):
		err = &Refusal{NoSuchJob, noRank, "wrong secret; give every rank the same ID, unchanged"}
	}
	return nil, fmt.Errorf("bootstrap: service at %s: %w", id.address(), err)
}

func openSession(conn net.Conn, id ID) (*Session, error) {
	conn, err := secure.Client(conn, id.sessionKey(), id.hello())
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(conn, []byte{welcome}); err != nil {
		return nil, err
	}
	mux, err := yamux.Client(drainingConn{conn}, muxConfig(zap.NewNop()))
	if err != nil {
		return nil, err
	}
	stream, err := mux.OpenStream()
	if err != nil {
		_ = mux.Close()
		return nil, err
	}
	return &Session{id: id, mux: mux, stream: stream}, nil
}

// LocalAddr returns the address of this host that reaches the service: the best guess at one that peers can dial.
func (s *Session) LocalAddr() netip.Addr { return addrPort(s.mux.LocalAddr()).Addr() }

// Key returns a key that only holders of the ID know, for authenticating links between ranks.
func (s *Session) Key() []byte { return s.id.linkKey() }

// Join enters the job as one of size ranks, waits for the others, and returns everybody's cards in rank order.
// A card is at most 4 KiB and means nothing to the service. A job has at most 65,536 ranks.
//
// The job fails for all ranks if two take the same rank, if sizes disagree, or if one is lost or gives up before
// the last arrives. If ctx ends, the error wraps ctx.Err() and names the ranks that had not arrived.
func (s *Session) Join(ctx context.Context, rank, size int, card []byte) ([][]byte, error) {
	cards, err := s.join(ctx, message{kind: kindJoin, rank: rank, size: size, body: card})
	if err != nil {
		return nil, fmt.Errorf("bootstrap: join as rank %d of %d: %w", rank, size, err)
	}
	s.size.Store(int64(size))
	return cards, nil
}

func (s *Session) join(ctx context.Context, request message) (cards [][]byte, err error) {
	if err := checkJoin(request); err != nil {
		return nil, err
	}
	if s.joinCalled.Swap(true) {
		return nil, errors.New("the session has called Join before; dial a new one")
	}
	defer func() {
		if err != nil {
			_ = s.mux.Close()
		}
	}()
	// These writes cannot block, since they fit an empty socket. If one fails, so does the read.
	_, _ = s.stream.Write(request.encode())
	stop := context.AfterFunc(ctx, func() {
		// The refusal that this brings names the absent ranks, so no traffic is needed while waiting.
		_ = s.stream.SetReadDeadline(time.Now().Add(replyTimeout))
		_, _ = s.stream.Write(message{kind: kindGiveUp}.encode())
	})
	reply, err := readMessage(s.stream, maxTable(request.size))
	stop()

	refused := err == nil && reply.kind == kindRefusal
	switch {
	case ctx.Err() != nil && refused:
		return nil, fmt.Errorf("%w: %w", ctx.Err(), refusalIn(reply))
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case refused:
		return nil, refusalIn(reply)
	case err != nil:
		return nil, s.broken(err)
	case reply.kind != kindTable:
		return nil, errBadTable
	}
	return decodeTable(reply.body, request.size)
}

// Next waits for the job's next event. It returns an error once the session is closed or the service is gone.
// A rank that leaves 64 MiB of events unread is cut off, and is Lost to the others.
func (s *Session) Next() (Event, error) {
	size, err := s.joinedSize()
	if err != nil {
		return Event{}, err
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	msg, err := readMessage(s.stream, maxNote)
	kind := EventKind(msg.kind)
	if err == nil && (kind < Left || kind > Noted || msg.rank >= size) {
		err = errors.New("it sent a malformed event")
	}
	if err != nil {
		return Event{}, s.failure(err)
	}
	return Event{Kind: kind, Rank: msg.rank, Note: msg.body}, nil
}

// Abort tells every rank that the job has failed because of culprit, which may be this rank.
// It has no effect if the job has failed already. Its limits are those of [Session.Publish].
func (s *Session) Abort(culprit int, note []byte) error {
	return s.announce(message{kind: messageKind(Aborted), rank: culprit, body: note})
}

// Publish sends a note of at most 4 KiB to every other rank. It returns within a second,
// and after a nil error the note arrives even if the process exits at once.
func (s *Session) Publish(note []byte) error {
	return s.announce(message{kind: messageKind(Noted), body: note})
}

func (s *Session) announce(msg message) error {
	size, err := s.joinedSize()
	if err != nil {
		return err
	}
	if err := checkRank(msg.rank, size); err != nil {
		return fmt.Errorf("bootstrap: the culprit's %w", err)
	}
	if len(msg.body) > maxNote {
		return fmt.Errorf("bootstrap: a note of %d bytes is over the limit of %d", len(msg.body), maxNote)
	}
	if err := s.send(msg); err != nil {
		return s.failure(err)
	}
	// Exiting with unread data resets the connection, which discards bytes still in flight.
	// The answer to a ping shows that none are.
	err = within(replyTimeout, func() error {
		_, err := s.mux.Ping()
		return err
	})
	if err != nil && !errors.Is(err, errTimeout) {
		return s.failure(err)
	}
	return nil
}

// Close leaves the job and unblocks Join and Next. It returns within a second, and may be called again.
// The error is always nil: a service that is gone need not be told.
func (s *Session) Close() error {
	s.closeOnce.Do(func() {
		s.closed.Store(true)
		if s.send(message{kind: messageKind(Left)}) == nil {
			select {
			case <-s.mux.CloseChan(): // the service hangs up once it has queued the event
			case <-time.After(replyTimeout):
			}
		}
		_ = s.mux.Close()
	})
	return nil
}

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

func (s *Session) send(msg message) error {
	encoded := msg.encode()
	return within(writeTimeout, func() error {
		_, err := s.stream.Write(encoded)
		return err
	})
}

// broken explains an error of the stream. It does not wrap it, to keep yamux's errors out of the API.
func (s *Session) broken(err error) error {
	switch {
	case s.closed.Load():
		return fmt.Errorf("the session is closed: %w", net.ErrClosed)
	case errors.Is(err, io.EOF) || s.mux.IsClosed():
		return fmt.Errorf("the service at %s is gone", s.id.address())
	}
	return fmt.Errorf("the service at %s failed: %s", s.id.address(), err.Error())
}

func (s *Session) failure(err error) error { return fmt.Errorf("bootstrap: %w", s.broken(err)) }

var errTimeout = errors.New("it is not responding")

// within waits for f for a limited time. A late f runs on, so that no message is cut short; Close ends it.
func within(limit time.Duration, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return errTimeout
	}
}
