//go:build !unix

package rendezvous

import (
	"errors"
	"net"
)

func inheritedSocket(string) (net.Conn, error) { return nil, errors.ErrUnsupported }
