//go:build !linux

package sys

import (
	"context"
	"errors"
	"net"
	"syscall"
)

// ListenLocal needs Linux's abstract sockets.
func ListenLocal(string) (*net.UnixListener, error) { return nil, errors.ErrUnsupported }

// DialLocal needs Linux's abstract sockets.
func DialLocal(context.Context, string) (*net.UnixConn, error) { return nil, errors.ErrUnsupported }

// CheckUser is for the connections of ListenLocal.
func CheckUser(*net.UnixConn) error { return errors.ErrUnsupported }

// SendSocket is for the connections of ListenLocal.
func SendSocket(*net.UnixConn, syscall.Conn) error { return errors.ErrUnsupported }

// ReceiveFD is for the connections of ListenLocal.
func ReceiveFD(*net.UnixConn) (int, error) { return -1, errors.ErrUnsupported }
