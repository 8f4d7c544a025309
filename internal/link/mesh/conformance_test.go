package mesh

import (
	"context"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/link/encrypt"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/link/stripe"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
	"github.com/tutti/tutti/transport/transporttest"
)

// layered is TCP with some layers on each of its links.
type layered struct {
	transport.Transport
	encrypted, striped bool
}

func (l layered) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	endpoint, err := l.Transport.Listen(ctx, cfg)
	return layeredEndpoint{endpoint, l}, err
}

type layeredEndpoint struct {
	transport.Endpoint
	with layered
}

func (e layeredEndpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	link, err := e.Endpoint.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	return e.with.wrap(ctx, link, true)
}

func (e layeredEndpoint) Accept() (transport.Link, error) {
	link, err := e.Endpoint.Accept()
	if err != nil {
		return nil, err
	}
	return e.with.wrap(context.Background(), link, false)
}

func (l layered) wrap(ctx context.Context, link transport.Link, dialed bool) (_ transport.Link, err error) {
	if l.encrypted {
		link, err = encrypt.Handshake(ctx, link, []byte("secret"), dialed)
	} else {
		link = linkio.NewBacklog(link)
	}
	if err == nil && l.striped {
		striped := stripe.New(0, func() {})
		for striped.Add(link); !striped.Open(); {
			time.Sleep(time.Millisecond)
		}
		link = striped
	}
	return link, err
}

func TestTheLayersKeepTheRulesOfALink(t *testing.T) {
	for name, l := range map[string]layered{"encrypted": {tcp.New(), true, false}, "striped": {tcp.New(), false, true}, "both": {tcp.New(), true, true}} {
		t.Run(name, func(t *testing.T) { transporttest.Run(t, l) })
	}
}
