//go:build !linux

package tcp

import (
	"context"

	"github.com/tutti/tutti/transport"
)

func listenPlain(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	return transport.FromConn(name, listen, dial).Listen(ctx, cfg)
}
