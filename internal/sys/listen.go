package sys

import (
	"context"
	"net"
	"net/netip"
)

// ListenTCP listens for the links of a transport, without the Multipath TCP that Go would turn on.
func ListenTCP(ctx context.Context, addr netip.AddrPort) (*net.TCPListener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}
