//go:build !unix

package discover

import (
	"errors"
	"net"
)

func inheritedSocket(string) (net.Conn, error) { return nil, errors.ErrUnsupported }
