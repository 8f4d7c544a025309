//go:build !linux

package sys

import (
	"net"
	"syscall"
)

// Accept calls a listener's accept.
func Accept[C any](_ syscall.Conn, accept func() (C, error)) (C, error) { return accept() }

// AcceptWaiting returns nil, and leaves all connections to Accept.
func AcceptWaiting(*net.TCPListener) *net.TCPConn { return nil }
