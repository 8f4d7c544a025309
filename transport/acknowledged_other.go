//go:build !linux

package transport

import "net"

func acknowledged(net.Conn) bool { return false }
