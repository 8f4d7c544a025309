package transport_test

import (
	"context"
	"net"
	"net/netip"
	"runtime"
	"testing"

	"go.uber.org/goleak"

	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
	"github.com/tutti/tutti/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTCP(t *testing.T)    { transporttest.Run(t, tcp.New()) }
func TestInproc(t *testing.T) { transporttest.Run(t, inproc.New()) }
func TestChoppy(t *testing.T) { transporttest.Run(t, linktest.Choppy(inproc.New(), 1, 0)) }

func TestShm(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("shared memory needs Linux")
	}
	transporttest.Run(t, shm.New())
}

// This is also the TCP transport off Linux.
func TestFromConn(t *testing.T) {
	transporttest.Run(t, transport.FromConn("plain",
		func(_ context.Context, cfg transport.Config) (net.Listener, error) {
			return net.Listen("tcp", netip.AddrPortFrom(cfg.Host, 0).String())
		},
		func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		}))
}
