package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
)

func TestInfoSaysWhyATransportDoesNotWork(t *testing.T) {
	broken := transport.FromConn("pigeon", func(_ context.Context, cfg transport.Config) (net.Listener, error) {
		assert.True(t, cfg.Host.IsLoopback())
		return nil, errors.New("no loft")
	}, func(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported })
	var out strings.Builder
	hostInfo{Transports: []transportInfo{probeTransport(t.Context(), broken), probeTransport(t.Context(), tcp.New())}}.print(&out)
	assert.Contains(t, out.String(), "transports: tcp\nno pigeon:  no loft\n")
}
