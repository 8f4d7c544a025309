package tcp

import (
	"context"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/transport"
)

func (tcp) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	listener, err := sys.ListenTCP(ctx, netip.AddrPortFrom(cfg.Host, cfg.Port))
	if err != nil {
		return nil, err
	}
	return endpoint{listener}, nil
}

// maxUnsent bounds what waits in a socket for its turn on the line, since a short message has to wait behind that.
const maxUnsent = 128 << 10

// firstWindow is the receive window that a connection between hosts starts with. The kernel would grow it only as fast as
// the data is read, which on a striped link waits for the slowest connection.
const firstWindow = 8 << 20

type endpoint struct{ listener *net.TCPListener }

func (e endpoint) Addr() string { return e.listener.Addr().String() }
func (e endpoint) Close() error { return e.listener.Close() }

func (e endpoint) Accept() (transport.Link, error) {
	return detach(sys.Accept(e.listener, e.listener.Accept))
}

func (endpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	return detach(dial(ctx, addr))
}

func detach(conn net.Conn, err error) (transport.Link, error) {
	if err != nil {
		return nil, err
	}
	remote := !sys.WithinHost(conn)
	socket, err := sys.Detach(conn.(*net.TCPConn))
	if err != nil {
		return nil, err
	}
	if remote {
		_ = unix.SetsockoptInt(int(socket), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) // some sandboxes lack it
		// A high mark makes the kernel raise the receive buffer's limit. Unlike SO_RCVBUF, it leaves autotuning on.
		_ = unix.SetsockoptInt(int(socket), unix.SOL_SOCKET, unix.SO_RCVLOWAT, firstWindow)
		_ = unix.SetsockoptInt(int(socket), unix.SOL_SOCKET, unix.SO_RCVLOWAT, 1)
	}
	return &link{socket: socket}, nil
}
