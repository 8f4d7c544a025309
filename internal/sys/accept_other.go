//go:build !linux

package sys

import "syscall"

// Accept calls a listener's accept.
func Accept[C any](_ syscall.Conn, accept func() (C, error)) (C, error) { return accept() }
