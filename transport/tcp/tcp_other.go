//go:build !linux

package tcp

import (
	"syscall"

	"github.com/tutti/tutti/transport"
)

// New returns the TCP transport.
func New() transport.Transport { return transport.FromConn(name, listen, dial) }

func tune(_, _ string, _ syscall.RawConn) error { return nil }
