package shm

import (
	"context"
	"errors"
	"net"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/ring"
	"github.com/tutti/tutti/internal/sys"
	"github.com/tutti/tutti/transport"
)

type link struct {
	*ring.End
	mem  []byte
	bell sys.Socket
}

// newLink takes over conn, and builds a link on the memory that share agrees with the peer.
func newLink(conn *net.UnixConn, side int, share func() ([]byte, error)) (transport.Link, error) {
	if err := checkUser(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	mem, err := share()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	bell, err := sys.Detach(conn)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(mem))
	}
	// A failed ring needs no answer: the peer has rings waiting already, or is dead.
	return &link{End: ring.NewEnd(mem, side, func() { _, _ = bell.Send([]byte{0}) }), mem: mem, bell: bell}, nil
}

func (l *link) Watch(w *transport.Waiter, write bool) {
	var old [16]byte
	if _, err := l.bell.Recv(old[:]); err != nil {
		l.PeerDied()
	}
	if l.Sleep(write) {
		w.WatchFD(int(l.bell), false)
	} else {
		w.Wake()
	}
}

func (l *link) Close(context.Context) error {
	l.Shut()
	return errors.Join(l.bell.Close(), unix.Munmap(l.mem))
}
