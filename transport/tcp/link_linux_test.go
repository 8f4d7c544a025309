package tcp

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
)

func TestPeekJoinsAHeaderThatAReadHasCut(t *testing.T) {
	for _, rest := range []string{"der", ""} {
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		require.NoError(t, err)
		_, err = unix.Write(ends[1], []byte(strings.Repeat(".", minRead-3)+"hea"+rest))
		require.NoError(t, err)
		require.NoError(t, unix.Close(ends[1]))

		l := &link{socket: sys.Socket(ends[0])}
		data, err := l.Peek(6)
		require.NoError(t, err)
		l.Discard(len(data) - 3)
		data, err = l.Peek(6)
		require.NoError(t, err, "the end comes after the bytes")
		assert.Equal(t, "hea"+rest, string(data))
		l.Discard(len(data))
		_, err = l.Peek(6)
		require.ErrorIs(t, err, io.EOF)
		require.NoError(t, unix.Close(ends[0]))
	}
}
