//go:build unix

package discover

import (
	"errors"
	"net"
	"os"
	"strconv"
	"syscall"
)

// inheritedSocket returns a connection on a copy of a descriptor. The original stays open, or its number could pass
// to some file of the program's, which a second Init would then write to.
func inheritedSocket(number string) (net.Conn, error) {
	fd, err := strconv.Atoi(number)
	if err != nil {
		return nil, errors.New("that is not a number")
	}
	if fd, err = syscall.Dup(fd); err != nil {
		return nil, errors.New("no such descriptor is open, so a wrapper must have closed it")
	}
	file := os.NewFile(uintptr(fd), "PMI_FD")
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}
