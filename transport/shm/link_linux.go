package shm

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/link/ring"
	"github.com/tutti/tutti/transport"
)

// A link's socket is its doorbell. A goroutine stays at it, so that a rank with many links makes no system call for
// each whenever it goes to sleep. That costs nothing in between, since the bell rings only when asked to.
type link struct {
	*ring.End
	mem     []byte
	bell    *net.UnixConn
	waiter  atomic.Pointer[transport.Waiter]
	stopped chan struct{}
}

// newLink takes over conn, and builds a link on the memory that share agrees with the peer.
func newLink(conn *net.UnixConn, side int, share func() ([]byte, error)) (transport.Link, error) {
	socket, err := sys.Borrow(conn)
	if err == nil {
		err = sys.CheckUser(conn)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	mem, err := share()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	// A failed ring needs no answer: the peer has rings waiting already, or is dead.
	l := &link{End: ring.NewEnd(mem, side, func() { _, _ = socket.Send([]byte{0}) }), mem: mem, bell: conn, stopped: make(chan struct{})}
	go l.answerBell(socket)
	return l, nil
}

func (l *link) answerBell(socket sys.Socket) {
	defer close(l.stopped)
	raw, err := l.bell.SyscallConn()
	if err != nil {
		return // it has been closed
	}
	// Read runs the function at first and whenever the socket is ready, until that returns true or the socket is closed.
	_ = raw.Read(func(uintptr) (dead bool) {
		var rings [16]byte
		for n := 1; n > 0; {
			n, err = socket.Recv(rings[:])
		}
		dead = err != nil
		if dead {
			l.PeerDied()
		}
		if w := l.waiter.Load(); w != nil {
			w.Wake()
		}
		return dead
	})
}

func (l *link) Watch(w *transport.Waiter, write bool) {
	l.waiter.Store(w)
	if !l.Sleep(write) {
		w.Wake()
	}
}

func (*link) Pumped() bool { return false }

func (l *link) Close(context.Context) error {
	l.Shut()
	err := l.bell.Close()
	<-l.stopped
	return errors.Join(err, unix.Munmap(l.mem))
}
