// Package transporttest checks that a transport keeps the rules of package transport.
//
//	func TestMine(t *testing.T) { transporttest.Run(t, mine.New()) }
package transporttest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/tutti/tutti/transport"
)

// checkTimeout is how long any one check may take before it counts as a hang.
const checkTimeout = 30 * time.Second

// Run checks tr on loopback, with one subtest for each rule.
func Run(t *testing.T, tr transport.Transport) {
	t.Helper()
	for _, rule := range rules {
		t.Run(rule.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), checkTimeout)
			defer cancel()
			if err := rule.run(ctx, tr); err != nil {
				t.Error(err)
			}
		})
	}
}

// A rule is checked on two fresh endpoints with a link between them.
type rule struct {
	name  string
	check func(*fixture) error
}

var rules = []rule{
	{"an idle link gives nothing", checkIdle},
	{"bytes arrive whole and in order both ways", checkStreams},
	{"peeking consumes nothing", checkPeek},
	{"a full link takes nothing and then wakes its writer", checkBackPressure},
	{"a reader is woken every time", checkWakeUps},
	{"what was written arrives after a close", checkClose},
	{"a close wakes the peer and fails its writes", checkPeerClosed},
	{"closing a stuck link keeps to its context", checkStuckClose},
	{"links between two endpoints are apart", checkManyLinks},
	{"a closed endpoint keeps its links and makes no more", checkEndpointClose},
}

func (r rule) run(ctx context.Context, tr transport.Transport) error {
	f := &fixture{ctx: ctx}
	defer f.release()
	key := []byte(rand.Text())
	for i := range f.endpoints {
		var err error
		f.endpoints[i], err = tr.Listen(ctx, transport.Config{Host: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Rank: i, Size: 2, Key: key})
		if err != nil {
			return err
		}
	}
	var err error
	if f.a, f.b, err = f.connect(); err != nil {
		return err
	}
	return r.check(f)
}

func checkIdle(f *fixture) error {
	lent, peekErr := f.a.Peek(1)
	n, readErr := f.a.Read(make([]byte, 8))
	if err := errors.Join(peekErr, readErr); err != nil {
		return err
	}
	if len(lent)+n > 0 {
		return fmt.Errorf("with nothing sent, Peek gave %d bytes and Read %d", len(lent), n)
	}
	return nil
}

func checkStreams(f *fixture) error {
	const length = 6 << 20
	return together(func() error { return f.a.exchange(length, length) }, func() error { return f.b.exchange(length, length) })
}

func checkPeek(f *fixture) error {
	if err := f.a.exchange(10, 0); err != nil {
		return err
	}
	for seen := 0; seen < 3; {
		lent, err := f.b.Peek(1)
		if len(lent) > 0 {
			seen++
		}
		// Bytes that were only peeked at count as waiting, so this must not sleep for ever.
		if err := errors.Join(err, f.b.wait(false)); err != nil {
			return err
		}
	}
	return f.b.exchange(0, 10)
}

func checkBackPressure(f *fixture) error {
	if err := f.a.fill(); err != nil {
		return err
	}
	// The writer is asleep before the reader starts, unless the link has found room by itself.
	f.a.Watch(f.a.waiter, true)
	filled := f.a.sent
	if err := f.b.exchange(0, filled); err != nil {
		return err
	}
	f.a.waiter.Wait(f.ctx)
	if f.ctx.Err() != nil {
		return errors.New("a writer was not woken when its link had been emptied")
	}
	length := filled + 2<<20
	return together(func() error { return f.a.exchange(length, 0) }, func() error { return f.b.exchange(0, length) })
}

func checkWakeUps(f *fixture) error {
	play := func(e *end, lead int) func() error {
		return func() error {
			for i := range 2000 {
				if err := e.exchange(i+lead, i+1); err != nil {
					return err
				}
			}
			return e.exchange(2000, 2000)
		}
	}
	return together(play(f.a, 1), play(f.b, 0))
}

func checkClose(f *fixture) error {
	// Unread input must not make the closing end throw away its output.
	if err := errors.Join(f.b.exchange(100, 0), f.a.fill()); err != nil {
		return err
	}
	length := f.a.sent
	return together(func() error { return f.a.close(f.ctx) }, func() error {
		if err := f.b.exchange(0, length+1); !errors.Is(err, io.EOF) && (f.ctx.Err() != nil || f.b.received != length) {
			return errors.Join(fmt.Errorf("got %d of %d bytes, and no end", f.b.received, length), err)
		}
		if f.b.received != length {
			return fmt.Errorf("the link ended after %d of %d bytes", f.b.received, length)
		}
		return f.b.close(f.ctx)
	})
}

func checkPeerClosed(f *fixture) error {
	return together(func() error { return f.a.close(f.ctx) }, func() error {
		if err := f.b.exchange(0, 1); !errors.Is(err, io.EOF) {
			return errors.Join(errors.New("reading from a closed peer did not give io.EOF"), err)
		}
		for {
			if _, err := f.b.Write(nil, make([]byte, 1024)); err != nil {
				return nil
			}
			if err := f.b.wait(true); err != nil {
				return errors.New("writing to a closed peer never failed")
			}
		}
	})
}

func checkStuckClose(f *fixture) error {
	if err := f.a.fill(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(f.ctx, 10*time.Millisecond)
	defer cancel()
	f.a.closed = true
	select {
	case <-background(func() error { return f.a.Close(ctx) }): // it may report bytes as undelivered, or not
		return nil
	case <-f.ctx.Done():
		return errors.New("a call to Close outlasted its context")
	}
}

func checkManyLinks(f *fixture) error {
	var far []*end
	for i := range 8 {
		a, b, err := f.connect()
		if err != nil {
			return err
		}
		a.sent, b.received = 1000*i, 1000*i
		if err := a.exchange(a.sent+50, 0); err != nil {
			return err
		}
		far = append(far, b)
	}
	for _, b := range far {
		if err := b.exchange(0, b.received+50); err != nil {
			return err
		}
	}
	return checkIdle(f)
}

func checkEndpointClose(f *fixture) error {
	addr := f.endpoints[1].Addr()
	accepted := background(func() error {
		_, err := f.endpoints[1].Accept()
		return err
	})
	if err := f.endpoints[1].Close(); err != nil {
		return err
	}
	select {
	case err := <-accepted:
		if !errors.Is(err, net.ErrClosed) {
			return errors.Join(errors.New("after Close, Accept did not give net.ErrClosed"), err)
		}
	case <-f.ctx.Done():
		return errors.New("closing an endpoint did not end its Accept")
	}
	if link, err := f.endpoints[0].Dial(f.ctx, addr); err == nil {
		f.adopt(link)
		return errors.New("dialing a closed endpoint succeeded")
	} else if f.ctx.Err() != nil {
		return errors.New("dialing a closed endpoint hung")
	}
	return together(func() error { return f.a.exchange(100, 100) }, func() error { return f.b.exchange(100, 100) })
}
