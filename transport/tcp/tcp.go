// Package tcp connects ranks through TCP sockets. On Linux the rank polls them itself, with no goroutine between.
package tcp

import (
	"context"
	"net"
	"net/netip"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

const name = "tcp"

// New returns the TCP transport. In a job with TLS, it encrypts its links.
func New() transport.Transport { return tcp{} }

type tcp struct{}

func (tcp) Name() string { return name }

func (tcp) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	if !cfg.TLS {
		return listenPlain(ctx, cfg)
	}
	encrypted := secure.Transport(cfg.Key)
	cfg.Declare(transport.Traits{Label: encrypted.Name()})
	return encrypted.Listen(ctx, cfg)
}

func listen(ctx context.Context, cfg transport.Config) (net.Listener, error) {
	return sys.ListenTCP(ctx, netip.AddrPortFrom(cfg.Host, cfg.Port))
}

func dial(ctx context.Context, addr string) (net.Conn, error) {
	return sys.Dialer().DialContext(ctx, "tcp", addr)
}
