package sys

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// callerPause is how often a process without descriptors looks for a caller.
const callerPause = 10 * time.Millisecond

// Accept calls a listener's accept, but reports a lack of descriptors only when a caller is waiting.
// Linux reports it without one too, and what is set free in answer would then go to the program.
func Accept[C any](listener syscall.Conn, accept func() (C, error)) (C, error) {
	for {
		conn, err := accept()
		if !errors.Is(err, syscall.EMFILE) || hasCaller(listener) {
			return conn, err
		}
		time.Sleep(callerPause)
	}
}

// AcceptWaiting returns a connection from a listener's queue, or nil. It waits neither for one nor for another Accept.
func AcceptWaiting(listener *net.TCPListener) (conn *net.TCPConn) {
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(listening uintptr) {
			if fd, _, err := unix.Accept4(int(listening), unix.SOCK_CLOEXEC); err == nil {
				file := os.NewFile(uintptr(fd), "")
				accepted, _ := net.FileConn(file) // the caller sees a hang-up
				conn, _ = accepted.(*net.TCPConn)
				_ = file.Close()
			}
		})
	}
	return conn
}

// hasCaller says true if it cannot tell.
func hasCaller(listener syscall.Conn) bool {
	has := true
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			has = n > 0 || err != nil && !errors.Is(err, unix.EINTR)
		})
	}
	return has
}
