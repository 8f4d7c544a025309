// Package linktest wraps links for the project's own tests, to watch, cut up or break their traffic.
package linktest

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"

	"github.com/tutti/tutti/transport"
)

// Wrap returns t with every link passed through wrap.
func Wrap(t transport.Transport, wrap func(transport.Link) transport.Link) transport.Transport {
	return wrapped{t, wrap}
}

type wrapped struct {
	transport.Transport
	wrap func(transport.Link) transport.Link
}

func (w wrapped) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	inner, err := w.Transport.Listen(ctx, cfg)
	return endpoint{inner, w.wrap}, err
}

type endpoint struct {
	transport.Endpoint
	wrap func(transport.Link) transport.Link
}

func (e endpoint) Accept() (transport.Link, error) { return e.made(e.Endpoint.Accept()) }

func (e endpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	return e.made(e.Endpoint.Dial(ctx, addr))
}

func (e endpoint) made(link transport.Link, err error) (transport.Link, error) {
	if err != nil {
		return nil, err
	}
	return e.wrap(link), nil
}

var errCut = errors.New("the link was cut")

// Choppy returns t with links that move random, often tiny, amounts and sometimes stall.
// If cutAfter is above zero, the first link to have been written that many bytes breaks.
func Choppy(t transport.Transport, seed uint64, cutAfter int) transport.Transport {
	var links atomic.Uint64
	cut := new(atomic.Bool)
	return Wrap(t, func(link transport.Link) transport.Link {
		return &choppy{Link: link, random: rand.New(rand.NewPCG(seed, links.Add(1))), untilCut: cutAfter, anyCut: cut}
	})
}

type choppy struct {
	transport.Link
	random   *rand.Rand
	untilCut int
	anyCut   *atomic.Bool
	cut      bool
}

// some returns how many of n bytes to move this time.
func (c *choppy) some(n int) int {
	switch c.random.IntN(8) {
	case 0:
		return 0
	case 1, 2, 3:
		return n
	}
	return min(n, 1+c.random.IntN(1<<c.random.IntN(17)))
}

func (c *choppy) Write(head, body []byte) (int, error) {
	if c.cut {
		return 0, errCut
	}
	n := c.some(len(head) + len(body))
	n, err := c.Link.Write(head[:min(n, len(head))], body[:max(n-len(head), 0)])
	if c.untilCut > 0 && n >= c.untilCut {
		c.cut = !c.anyCut.Swap(true)
	}
	c.untilCut -= n
	return n, err
}

func (c *choppy) Peek(want int) ([]byte, error) {
	if c.cut {
		return nil, errCut
	}
	lent, err := c.Link.Peek(want)
	return lent[:c.some(len(lent))], err
}

func (c *choppy) Read(p []byte) (int, error) {
	if c.cut {
		return 0, errCut
	}
	return c.Link.Read(p[:c.some(len(p))])
}

func (c *choppy) Watch(w *transport.Waiter, write bool) {
	if c.cut {
		w.Wake()
	}
	c.Link.Watch(w, write)
}
