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

// A link is a ring in shared memory, with a socket as its doorbell. A goroutine reads the socket all the time, so that a rank
// with many links needs no system call for each when it goes to sleep. That goroutine is idle while the rank is awake,
// because the peer rings only after Watch.
type link struct {
	*ring.End
	mem      []byte
	doorbell *net.UnixConn
	waiter   atomic.Pointer[transport.Waiter]
	stopped  chan struct{}
}

// newLink takes over conn, and builds a link on the memory that share sends to the peer or receives from it.
func newLink(conn *net.UnixConn, side int, share func() ([]byte, error)) (transport.Link, error) {
	socket, err := sys.SocketOf(conn)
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
	// A failed send is harmless: either the socket already holds wake-ups, or the peer is dead.
	l := &link{End: ring.NewEnd(mem, side, func() { _, _ = socket.Send([]byte{0}) }), mem: mem, doorbell: conn, stopped: make(chan struct{})}
	go l.watchDoorbell(socket)
	return l, nil
}

func (l *link) watchDoorbell(socket sys.Socket) {
	defer close(l.stopped)
	raw, err := l.doorbell.SyscallConn()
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
	err := l.doorbell.Close()
	<-l.stopped
	return errors.Join(err, unix.Munmap(l.mem))
}
