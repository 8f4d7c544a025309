package transport

import (
	"context"
	"errors"
	"net"
	"syscall"

	"github.com/tutti/tutti/internal/base/sys"
)

// FromConn makes a transport from a stream listener and dialer, such as those of TLS or of a tunnel.
// dial is given the Addr().String() of a peer's listener.
//
// Each link runs two goroutines and copies its bytes once more than a native link does.
func FromConn(
	name string,
	listen func(context.Context, Config) (net.Listener, error),
	dial func(ctx context.Context, addr string) (net.Conn, error),
) Transport {
	return &connTransport{name: name, listen: listen, dial: dial}
}

type connTransport struct {
	name   string
	listen func(context.Context, Config) (net.Listener, error)
	dial   func(context.Context, string) (net.Conn, error)
}

func (t *connTransport) Name() string { return t.name }

func (t *connTransport) Listen(ctx context.Context, cfg Config) (Endpoint, error) {
	if t.listen == nil || t.dial == nil {
		return nil, errors.New("transport.FromConn needs both a listen and a dial function")
	}
	listener, err := t.listen(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &connEndpoint{transport: t, listener: listener}, nil
}

type connEndpoint struct {
	transport *connTransport
	listener  net.Listener
}

func (e *connEndpoint) Addr() string { return e.listener.Addr().String() }
func (e *connEndpoint) Close() error { return e.listener.Close() }

func (e *connEndpoint) Dial(ctx context.Context, addr string) (Link, error) {
	return linkOf(e.transport.dial(ctx, addr))
}

func (e *connEndpoint) Accept() (Link, error) {
	if socket, ok := e.listener.(syscall.Conn); ok {
		return linkOf(sys.Accept(socket, e.listener.Accept))
	}
	return linkOf(e.listener.Accept())
}

func linkOf(conn net.Conn, err error) (Link, error) {
	if err != nil {
		return nil, err
	}
	return newConnLink(conn), nil
}
