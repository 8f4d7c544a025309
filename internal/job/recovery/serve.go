package recovery

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	handshakeTimeout = 30 * time.Second
	acceptRetryDelay = 50 * time.Millisecond
	lastWriteTimeout = 250 * time.Millisecond
)

// A watcher introduces itself in the handshake's hello, so its encoding must fit in auth.MaxHello.
type watcher struct {
	Rank      int
	Silence   time.Duration // ranks may have different limits
	Neighbour bool
}

// A watcherConn is a watcher with its connection.
type watcherConn struct {
	watcher
	conn net.Conn
}

// A listener is an endpoint's socket, and its count of the connections that have yet to say who they are.
type listener struct {
	*net.TCPListener
	gate          secure.Gate
	pendingHellos atomic.Int32
	order         sync.RWMutex // while it is locked, only one goroutine accepts
}

func (e *Endpoint) accept() {
	for failing := false; ; {
		conn, err := e.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil && !failing {
			e.log.Warn("cannot accept a connection for recovery", zap.Error(err))
		}
		failing = err != nil
		if failing {
			time.Sleep(acceptRetryDelay) // descriptors may come free
			continue
		}
		e.listener.announceDelay(conn, heartbeat.Lag())
		leave := e.listener.gate.Enter(func() { _ = conn.Close() })
		e.running.Go(func() { e.serve(conn, leave) })
	}
}

// announceDelay opens a connection that has just been accepted. See busy.go.
func (l *listener) announceDelay(conn net.Conn, delay time.Duration) {
	l.pendingHellos.Add(1)
	if delay > 0 {
		_, _ = conn.Write([]byte{delayMark | delayInUnits(delay)}) // the handshake notices a broken connection
	}
}

// serve runs one connection from its handshake to its end.
func (e *Endpoint) serve(raw *net.TCPConn, leaveGate func()) {
	defer func() { _ = raw.Close() }()
	conn, w, err := e.authenticate(raw)
	leaveGate()
	if err != nil {
		e.log.Debug("connection for recovery dropped", zap.Stringer("from", raw.RemoteAddr()), zap.Error(err))
		return
	}
	ctx, hangUp := context.WithCancel(e.life)
	defer hangUp()
	defer context.AfterFunc(ctx, func() { _ = raw.SetWriteDeadline(time.Now().Add(lastWriteTimeout)) })()
	e.running.Go(func() {
		_, _ = conn.Read(make([]byte, 1)) // a watcher sends nothing, so this waits for its end
		hangUp()
	})

	e.mu.Lock()
	e.watchers[raw] = watcherConn{w, conn}
	e.mu.Unlock()
	toldGone := e.sendStatuses(ctx, conn, w)
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.watchers, raw)
	if toldGone {
		_ = raw.SetLinger(-1) // undo exclude: a reset could overtake the status that has just been sent
	}
}

func (e *Endpoint) authenticate(raw net.Conn) (conn net.Conn, w watcher, err error) {
	heard := sync.OnceFunc(func() { e.listener.pendingHellos.Add(-1) })
	defer heard()
	defer context.AfterFunc(e.life, func() { _ = raw.Close() })()
	_ = raw.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, _, err = secure.Server(raw, func(hello []byte) (secure.Key, bool) {
		defer heard()
		if e.isFence(hello) {
			e.withdraw(ErrExcluded)
			return secure.Key{}, false
		}
		return e.key, control.Decode(hello, &w) == nil
	})
	_ = raw.SetDeadline(time.Time{})
	return conn, w, err
}

// sendStatuses keeps a watcher up to date until either side goes. It reports whether it has told the watcher that it is gone.
func (e *Endpoint) sendStatuses(ctx context.Context, conn net.Conn, w watcher) bool {
	var beats <-chan time.Time
	if w.Silence > 0 {
		beats = time.Tick(max(heartbeat.Interval(w.Silence), time.Millisecond))
	}
	for first := true; ; first = false {
		last := ctx.Err() != nil // a rank that withdraws still sends its final status
		st, changed := e.statusFor(w.Rank)
		_, err := conn.Write(st.frame())
		if gone := contains(st.Gone, w.Rank); err != nil || gone || last {
			return gone && err == nil
		}
		if first && w.Neighbour {
			e.update(func() { e.watchedBy[w.Rank] = true })
		}
		for same := true; same; {
			select {
			case <-changed:
				same = false
			case <-ctx.Done():
				same = false
			case <-beats:
				_, _ = conn.Write(heartbeatFrame(heartbeat.Lag())) // the reader notices a broken connection
			}
		}
	}
}
