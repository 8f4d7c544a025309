package recovery

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	handshakeTimeout = 30 * time.Second
	acceptRetryDelay = 50 * time.Millisecond
	lastWriteTimeout = 250 * time.Millisecond
)

// A watcher introduces itself in the handshake's hello.
type watcher struct {
	Rank      uint32
	Silence   time.Duration // ranks may have different limits
	Neighbour bool
}

// watching is a watcher with its connection.
type watching struct {
	watcher
	conn net.Conn
}

func (s *Standby) accept() {
	for failing := false; ; {
		conn, err := s.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil && !failing {
			s.log.Warn("cannot accept a connection for recovery", zap.Error(err))
		}
		failing = err != nil
		if failing {
			time.Sleep(acceptRetryDelay) // descriptors may come free
			continue
		}
		s.welcome(conn, heartbeat.Lag())
		leave := s.enterGate(conn)
		s.running.Go(func() { s.answer(conn, leave) })
	}
}

func (s *Standby) welcome(conn net.Conn, lag time.Duration) {
	s.unheard.Add(1)
	if lag > 0 {
		_, _ = conn.Write([]byte{lagMark | lagByte(lag)}) // the handshake notices a broken connection
	}
}

func (s *Standby) enterGate(conn net.Conn) (leave func()) {
	return s.gate.Enter(func() { _ = conn.Close() })
}

// answer runs one connection from its handshake to its end.
func (s *Standby) answer(raw *net.TCPConn, leaveGate func()) {
	defer func() { _ = raw.Close() }()
	conn, w, err := s.greet(raw)
	leaveGate()
	if err != nil {
		s.log.Debug("connection for recovery dropped", zap.Stringer("from", raw.RemoteAddr()), zap.Error(err))
		return
	}
	ctx, hangUp := context.WithCancel(s.life)
	defer hangUp()
	defer context.AfterFunc(ctx, func() { _ = raw.SetWriteDeadline(time.Now().Add(lastWriteTimeout)) })()
	s.running.Go(func() {
		_, _ = conn.Read(make([]byte, 1)) // a watcher says nothing, so this waits for its end
		hangUp()
	})

	s.mu.Lock()
	s.watchers[raw] = watching{w, conn}
	s.mu.Unlock()
	toldGone := s.inform(ctx, conn, w)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, raw)
	if toldGone {
		_ = raw.SetLinger(-1) // a reset could overtake the news
	}
}

func (s *Standby) greet(raw net.Conn) (conn net.Conn, w watcher, err error) {
	heard := sync.OnceFunc(func() { s.unheard.Add(-1) })
	defer heard()
	defer context.AfterFunc(s.life, func() { _ = raw.Close() })()
	_ = raw.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, _, err = secure.Server(raw, func(hello []byte) (secure.Key, bool) {
		defer heard()
		if s.isDismissal(hello) {
			s.retire(ErrExcluded)
			return secure.Key{}, false
		}
		n, err := binary.Decode(hello, binary.BigEndian, &w)
		return s.key, err == nil && n == len(hello)
	})
	_ = raw.SetDeadline(time.Time{})
	return conn, w, err
}

// inform keeps a watcher up to date until either side goes. It reports whether it has told the watcher that it is gone.
func (s *Standby) inform(ctx context.Context, conn net.Conn, w watcher) bool {
	var beats <-chan time.Time
	if w.Silence > 0 {
		beats = time.Tick(max(heartbeat.Interval(w.Silence), time.Millisecond))
	}
	for first := true; ; first = false {
		last := ctx.Err() != nil // a rank that leaves still says why
		st, changed := s.statusFor(int(w.Rank))
		_, err := conn.Write(st.encode())
		if gone := contains(st.Gone, int(w.Rank)); err != nil || gone || last {
			return gone && err == nil
		}
		if first && w.Neighbour {
			s.update(func() { s.watchedBy[int(w.Rank)] = true })
		}
		for same := true; same; {
			select {
			case <-changed:
				same = false
			case <-ctx.Done():
				same = false
			case <-beats:
				_, _ = conn.Write(signOfLife(heartbeat.Lag())) // the reader notices a broken connection
			}
		}
	}
}
