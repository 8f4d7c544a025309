package sys

import (
	"math"
	"syscall"

	"golang.org/x/sys/unix"
)

// keepAlive leaves Go's probes on, since they keep an idle connection known to address translators.
const keepAlive = 0

// neverTimeOut lets probes and data go unanswered for 24 days, the most that the kernel takes.
// Accepted connections inherit that from their listener.
func neverTimeOut(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, math.MaxInt32) // some sandboxes lack it
	})
}
