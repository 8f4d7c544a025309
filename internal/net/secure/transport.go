package secure

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/transport"
)

// Transport returns TCP with TLS. As on any transport, the caller must bound accepted links that never authenticate.
func Transport(secret []byte) transport.Transport {
	key := Key{Secret: secret, TLS: true}
	return transport.FromConn("tls", key.listen, key.dial)
}

func (k Key) dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := sys.Dialer().DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	var secured net.Conn
	err = During(ctx, conn, func() (err error) {
		secured, err = Client(conn, k, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	return secured, nil
}

func (k Key) listen(ctx context.Context, cfg transport.Config) (net.Listener, error) {
	plain, err := sys.ListenTCP(ctx, netip.AddrPortFrom(cfg.Host, cfg.Port))
	if err != nil {
		return nil, err
	}
	return listener{plain, k}, nil
}

type listener struct {
	*net.TCPListener
	key Key
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if err != nil {
		return nil, err
	}
	return acceptedConn{conn, sync.OnceValues(func() (net.Conn, error) {
		secured, _, err := Server(conn, func([]byte) (Key, bool) { return l.key, true })
		return secured, err
	})}, nil
}

// An acceptedConn runs the handshake on first use, so that Accept does not wait for the dialer.
type acceptedConn struct {
	net.Conn
	secured func() (net.Conn, error)
}

func (c acceptedConn) Read(p []byte) (int, error) {
	conn, err := c.secured()
	if err != nil {
		return 0, err
	}
	return conn.Read(p)
}

func (c acceptedConn) Write(p []byte) (int, error) {
	conn, err := c.secured()
	if err != nil {
		return 0, err
	}
	return conn.Write(p)
}

func (c acceptedConn) CloseWrite() error { return closeWrite(c.Conn) }

// NetConn returns the socket, so that a closing link can ask how much of its output is unacknowledged.
func (c acceptedConn) NetConn() net.Conn { return c.Conn }
