package transport

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// unacknowledged returns how much of what was written to conn the peer's host has yet to get, if that can be known.
func unacknowledged(conn net.Conn) (bytes int, known bool) {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return unacknowledged(wrapper.NetConn())
	}
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				bytes, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
				known = err == nil
			})
		}
	}
	return bytes, known
}
