package sys

import (
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALackOfDescriptorsIsReportedOnlyForAPendingConnection(t *testing.T) {
	listener, err := ListenTCP(t.Context(), netip.MustParseAddrPort("127.0.0.1:0"))
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	tries := 0
	_, err = Accept(listener, func() (net.Conn, error) {
		tries++
		if tries == 3 {
			caller, err := net.Dial("tcp", listener.Addr().String())
			require.NoError(t, err)
			t.Cleanup(func() { _ = caller.Close() })
		}
		return nil, syscall.EMFILE
	})
	require.ErrorIs(t, err, syscall.EMFILE)
	assert.GreaterOrEqual(t, tries, 3)
}
