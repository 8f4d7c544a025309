package transport

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// acknowledged reports whether the peer's host is known to have all that was written to conn.
func acknowledged(conn net.Conn) (all bool) {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return acknowledged(wrapper.NetConn())
	}
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				pending, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
				all = err == nil && pending == 0
			})
		}
	}
	return all
}
