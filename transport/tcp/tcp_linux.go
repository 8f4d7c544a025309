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
	}
	return &link{socket: socket}, nil
}
