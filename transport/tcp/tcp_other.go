//go:build !linux

package tcp

import (
	"context"
	"net"
	"net/netip"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/transport"
)

func (tcp) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	listen := func(ctx context.Context, cfg transport.Config) (net.Listener, error) {
		return sys.ListenTCP(ctx, netip.AddrPortFrom(cfg.Host, cfg.Port))
	}
	return transport.FromConn(name, listen, dial).Listen(ctx, cfg)
}
