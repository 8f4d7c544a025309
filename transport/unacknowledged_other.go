//go:build !linux

package transport

import "net"

func unacknowledged(net.Conn) (bytes int, known bool) { return 0, false }
