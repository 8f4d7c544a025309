// Package tcp connects ranks through TCP sockets. On Linux the rank polls them itself, with no goroutine between.
package tcp

import (
	"context"
	"net"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/transport"
)

const name = "tcp"

// New returns the TCP transport.
func New() transport.Transport { return tcp{} }

type tcp struct{}

func (tcp) Name() string { return name }

func dial(ctx context.Context, addr string) (net.Conn, error) {
	return sys.Dialer().DialContext(ctx, "tcp", addr)
}
