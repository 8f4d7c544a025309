package transporttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

func checkIdle(r *rig) error {
	lent, peekErr := r.a.Peek(1)
	n, readErr := r.a.Read(make([]byte, 8))
	if err := errors.Join(peekErr, readErr); err != nil {
		return err
	}
	if len(lent)+n > 0 {
		return fmt.Errorf("with nothing sent, Peek gave %d bytes and Read %d", len(lent), n)
	}
	return nil
}

func checkStreams(r *rig) error {
	const length = 6 << 20
	return together(func() error { return r.a.exchange(length, length) }, func() error { return r.b.exchange(length, length) })
}

func checkPeek(r *rig) error {
	if err := r.a.exchange(10, 0); err != nil {
		return err
	}
	for seen := 0; seen < 3; {
		lent, err := r.b.Peek(1)
		if len(lent) > 0 {
			seen++
		}
		// Bytes that were only peeked at count as waiting, so this must not sleep for ever.
		if err := errors.Join(err, r.b.wait(false)); err != nil {
			return err
		}
	}
	return r.b.exchange(0, 10)
}

func checkBackPressure(r *rig) error {
	if err := r.a.fill(); err != nil {
		return err
	}
	// The writer is asleep before the reader starts, unless the link has found room by itself.
	r.a.Watch(r.a.waiter, true)
	filled := r.a.sent
	if err := r.b.exchange(0, filled); err != nil {
		return err
	}
	r.a.waiter.Wait(r.ctx)
	if r.ctx.Err() != nil {
		return errors.New("a writer was not woken when its link had been emptied")
	}
	length := filled + 2<<20
	return together(func() error { return r.a.exchange(length, 0) }, func() error { return r.b.exchange(0, length) })
}

func checkWakeUps(r *rig) error {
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
	return together(play(r.a, 1), play(r.b, 0))
}

func checkClose(r *rig) error {
	// Unread input must not make the closing end throw away its output.
	if err := errors.Join(r.b.exchange(100, 0), r.a.fill()); err != nil {
		return err
	}
	length := r.a.sent
	return together(func() error { return r.a.close(r.ctx) }, func() error {
		if err := r.b.exchange(0, length+1); !errors.Is(err, io.EOF) && (r.ctx.Err() != nil || r.b.received != length) {
			return errors.Join(fmt.Errorf("got %d of %d bytes, and no end", r.b.received, length), err)
		}
		if r.b.received != length {
			return fmt.Errorf("the link ended after %d of %d bytes", r.b.received, length)
		}
		return r.b.close(r.ctx)
	})
}

func checkPeerClosed(r *rig) error {
	return together(func() error { return r.a.close(r.ctx) }, func() error {
		if err := r.b.exchange(0, 1); !errors.Is(err, io.EOF) {
			return errors.Join(errors.New("reading from a closed peer did not give io.EOF"), err)
		}
		for {
			if _, err := r.b.Write(nil, make([]byte, 1024)); err != nil {
				return nil
			}
			if err := r.b.wait(true); err != nil {
				return errors.New("writing to a closed peer never failed")
			}
		}
	})
}

func checkStuckClose(r *rig) error {
	if err := r.a.fill(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
	defer cancel()
	r.a.closed = true
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = r.a.Close(ctx) // it may report bytes as undelivered, or not
	}()
	select {
	case <-done:
		return nil
	case <-r.ctx.Done():
		return errors.New("a call to Close outlasted its context")
	}
}

func checkManyLinks(r *rig) error {
	var far []*end
	for i := range 8 {
		a, b, err := r.connect()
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
	return checkIdle(r)
}

func checkEndpointClose(r *rig) error {
	addr := r.endpoints[1].Addr()
	accepted := make(chan error, 1)
	go func() {
		_, err := r.endpoints[1].Accept()
		accepted <- err
	}()
	if err := r.endpoints[1].Close(); err != nil {
		return err
	}
	select {
	case err := <-accepted:
		if !errors.Is(err, net.ErrClosed) {
			return errors.Join(errors.New("after Close, Accept did not give net.ErrClosed"), err)
		}
	case <-r.ctx.Done():
		return errors.New("closing an endpoint did not end its Accept")
	}
	if link, err := r.endpoints[0].Dial(r.ctx, addr); err == nil {
		r.adopt(link)
		return errors.New("dialing a closed endpoint succeeded")
	} else if r.ctx.Err() != nil {
		return errors.New("dialing a closed endpoint hung")
	}
	return together(func() error { return r.a.exchange(100, 100) }, func() error { return r.b.exchange(100, 100) })
}
