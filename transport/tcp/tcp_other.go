//go:build !linux

package tcp

import "github.com/tutti/tutti/transport"

// New returns the TCP transport.
func New() transport.Transport { return transport.FromConn(name, listen, dial) }
