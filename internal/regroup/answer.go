package regroup

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/pulse"
	"github.com/tutti/tutti/internal/secure"
)

const (
	handshakeTimeout = 30 * time.Second
	acceptRetryDelay = 50 * time.Millisecond
)

// A watcher introduces itself in the handshake's hello.
type watcher struct {
	Rank    uint32
	Silence time.Duration // ranks may have different limits
}

func (s *Standby) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("cannot accept a connection for recovery", zap.Error(err))
			time.Sleep(acceptRetryDelay) // descriptors may come free
			continue
		}
		leave := s.gate.Enter(func() { _ = conn.Close() })
		s.running.Go(func() { s.answer(conn, leave) })
	}
}

// answer runs one connection from its handshake to its end.
func (s *Standby) answer(raw net.Conn, leaveGate func()) {
	defer func() { _ = raw.Close() }()
	ctx, hangUp := context.WithCancel(s.life)
	defer hangUp()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()

	var w watcher
	_ = raw.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, _, err := secure.Server(raw, func(hello []byte) (secure.Key, bool) {
		if s.isDismissal(hello) {
			s.retire(ErrExcluded)
			return secure.Key{}, false
		}
		n, err := binary.Decode(hello, binary.BigEndian, &w)
		return s.key, err == nil && n == len(hello)
	})
	leaveGate()
	if err != nil {
		s.log.Debug("connection for recovery dropped", zap.Stringer("from", raw.RemoteAddr()), zap.Error(err))
		return
	}
	_ = raw.SetDeadline(time.Time{})
	s.running.Go(func() {
		_, _ = conn.Read(make([]byte, 1)) // a watcher says nothing, so this waits for its end
		hangUp()
	})
	s.inform(ctx, conn, w)
}

// inform keeps a watcher up to date until either side goes.
func (s *Standby) inform(ctx context.Context, conn net.Conn, w watcher) {
	var beats <-chan time.Time
	if w.Silence > 0 {
		beats = time.Tick(max(pulse.Interval(w.Silence), time.Millisecond))
	}
	for {
		st, changed := s.statusFor(int(w.Rank))
		if _, err := conn.Write(st.encode()); err != nil || contains(st.Gone, int(w.Rank)) {
			return
		}
		for same := true; same; {
			select {
			case <-changed:
				same = false
			case <-beats:
				_, _ = conn.Write([]byte{'\n'}) // the reader notices a broken connection
			case <-ctx.Done():
				return
			}
		}
	}
}
