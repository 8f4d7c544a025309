package sys

import (
	"context"
	"net"
	"net/netip"
)

// The connections that are made here outlast any pause of the network, since only a job's silence limit may end them.
// With Go's defaults, the kernel would give one up after about 150 s.

// Dialer returns a dialer for the TCP connections of a job.
func Dialer() *net.Dialer { return &net.Dialer{KeepAlive: keepAlive, Control: neverTimeOut} }

// ListenTCP listens for the connections of a job, without the Multipath TCP that Go would turn on.
func ListenTCP(ctx context.Context, addr netip.AddrPort) (*net.TCPListener, error) {
	config := net.ListenConfig{KeepAlive: keepAlive, Control: neverTimeOut}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp", net.TCPAddrFromAddrPort(addr).String())
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// WithinHost reports whether a connection is known not to leave this host.
func WithinHost(conn net.Conn) bool {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	return local != nil && remote != nil && (remote.IP.IsLoopback() || remote.IP.Equal(local.IP))
}
