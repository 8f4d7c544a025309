package tcp

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// listenTLS opens an endpoint whose links are encrypted. Its caller must bound accepted links that never authenticate.
func listenTLS(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	cfg.Declare(transport.Traits{Label: "tls"})
	key := secure.Key{Secret: cfg.Key, TLS: true}
	listenSecured := func(ctx context.Context, cfg transport.Config) (net.Listener, error) {
		plain, err := sys.ListenTCP(ctx, netip.AddrPortFrom(cfg.Host, cfg.Port))
		return tlsListener{plain, key}, err
	}
	dialSecured := func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		return secure.During(ctx, conn, func() (net.Conn, error) { return secure.Client(conn, key, nil) })
	}
	return transport.FromConn(name, listenSecured, dialSecured).Listen(ctx, cfg)
}

type tlsListener struct {
	*net.TCPListener
	key secure.Key
}

func (l tlsListener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if err != nil {
		return nil, err
	}
	return acceptedConn{conn, sync.OnceValues(func() (net.Conn, error) {
		secured, _, err := secure.Server(conn, func([]byte) (secure.Key, bool) { return l.key, true })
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

func (c acceptedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// NetConn returns the socket, so that a closing link can ask how much of its output is unacknowledged.
func (c acceptedConn) NetConn() net.Conn { return c.Conn }
