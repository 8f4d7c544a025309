// Package tcp connects ranks through TCP sockets. On Linux the rank polls them itself, with no goroutine between.
package tcp

import (
	"context"
	"net"
	"net/netip"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/transport"
)

const name = "tcp"

func listen(ctx context.Context, cfg transport.Config) (net.Listener, error) {
	return sys.ListenTCP(ctx, netip.AddrPortFrom(cfg.Host, cfg.Port))
}

func dial(ctx context.Context, addr string) (net.Conn, error) {
	return sys.Dialer().DialContext(ctx, "tcp", addr)
}
