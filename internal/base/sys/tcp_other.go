//go:build !linux

package sys

import "syscall"

// keepAlive turns the probes off, since unanswered ones would end the connection.
const keepAlive = -1

func neverTimeOut(string, string, syscall.RawConn) error { return nil }
