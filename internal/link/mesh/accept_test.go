package mesh

import (
	"io"
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

func TestStrangersGetNoLinkAndLockNobodyOut(t *testing.T) {
	for network, transports := range map[string][]transport.Transport{
		"tcp": {tcp.New()}, "unix": {shm.New()},
	} {
		for _, tr := range transports {
			t.Run(tr.Name(), func(t *testing.T) {
				t.Parallel()
				if network == "unix" && runtime.GOOS != "linux" {
					t.Skip("shared memory needs Linux")
				}
				meshes, sinks := pair(t, tr, "key", "key")
				stranger := func(says []byte) net.Conn {
					conn, err := net.Dial(network, string(meshes[1].Addresses[0].Addr))
					require.NoError(t, err)
					t.Cleanup(func() { _ = conn.Close() })
					_, _ = conn.Write(says) // it may have been turned away already
					return conn
				}
				oldest := stranger(nil)
				require.NoError(t, stranger(nil).Close())
				stranger([]byte("GET / HTTP/1.1\r\n\r\n"))
				stranger(append(hello{To: 1}.encode(), make([]byte, 4096)...))
				for range secure.MaxPending {
					stranger(nil)
				}
				_, err := io.Copy(io.Discard, oldest)
				require.NoError(t, err, "it is evicted")
				assert.Empty(t, sinks[1])

				meshes[0].Connect(1)
				for rank, m := range meshes {
					got := <-sinks[rank]
					require.NoError(t, got.err)
					m.Close()
					defer linkio.Drop(got.link)
					assert.Empty(t, sinks[rank])
				}
			})
		}
	}
}
