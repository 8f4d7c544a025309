package transport

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// unacknowledged returns how many bytes written to conn the peer's host has not acknowledged, if the kernel can tell.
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
