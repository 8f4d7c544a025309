package sys

import (
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWinsockNumbersAreTranslated(t *testing.T) {
	dial := func(errno syscall.Errno) error {
		return &net.OpError{Op: "dial", Err: os.NewSyscallError("connectex", errno)}
	}
	assert.Equal(t, syscall.ECONNREFUSED, errnoOn("windows", dial(10061)))
	assert.Equal(t, syscall.ETIMEDOUT, errnoOn("windows", dial(10060)))
	assert.Equal(t, syscall.Errno(5), errnoOn("windows", dial(5)))
	assert.Equal(t, syscall.Errno(4), errnoOn("linux", dial(4)))
	assert.Zero(t, Errno(io.EOF))
	assert.Zero(t, Errno(nil))
}
