package transport

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCloseReportsBytesThatAreStillInTheKernel(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	unread, err := listener.Accept()
	require.NoError(t, err)
	defer func() { _ = unread.Close() }()
	require.NoError(t, unread.(*net.TCPConn).SetReadBuffer(4<<10))
	require.NoError(t, conn.(*net.TCPConn).SetWriteBuffer(2*connBuffer))

	link := newConnLink(conn)
	_, err = link.Write(nil, make([]byte, connBuffer))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorContains(t, link.Close(ctx), "may be undelivered")
}
