package transporttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// A fixture is two endpoints and the links made between them.
type fixture struct {
	ctx       context.Context
	endpoints [2]transport.Endpoint
	a, b      *end
	ends      []*end
}

// An end is one side of a link. Each direction carries the same endless, known stream of bytes.
type end struct {
	transport.Link
	ctx            context.Context
	waiter         *transport.Waiter
	random         *rand.Rand
	buf            []byte
	sent, received int
	closed         bool
}

func (f *fixture) connect() (a, b *end, err error) {
	var accepted transport.Link
	done := background(func() (err error) {
		accepted, err = f.endpoints[1].Accept()
		return err
	})
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel() // the link must outlive the context of its Dial
	dialed, err := f.endpoints[0].Dial(ctx, f.endpoints[1].Addr())
	if err != nil {
		return nil, nil, fmt.Errorf("calling Dial: %w", err)
	}
	a = f.adopt(dialed)
	select {
	case err := <-done:
		if err != nil {
			return nil, nil, fmt.Errorf("calling Accept: %w", err)
		}
	case <-ctx.Done():
		return nil, nil, errors.New("a call to Accept did not return after Dial had")
	}
	return a, f.adopt(accepted), nil
}

func (f *fixture) adopt(link transport.Link) *end {
	e := &end{Link: link, ctx: f.ctx, buf: make([]byte, maxMoved), waiter: transport.NewWaiter(), random: rand.New(rand.NewPCG(1, uint64(len(f.ends))))}
	f.ends = append(f.ends, e)
	return e
}

func (f *fixture) release() {
	for _, e := range f.ends {
		if !e.closed {
			linkio.Drop(e.Link)
		}
		e.waiter.Close()
	}
	for _, endpoint := range f.endpoints {
		if endpoint != nil {
			_ = endpoint.Close() // one rule has closed it already
		}
	}
}

func (e *end) close(ctx context.Context) error {
	e.closed = true
	return e.Close(ctx)
}

const (
	// maxMoved bounds one write or read.
	maxMoved = 256 << 10
	// period is a prime, so that losing or repeating a buffer of any usual size changes the stream.
	period = 1_000_003
)

// pattern is one period of the stream, followed by its first maxMoved bytes.
var pattern = sync.OnceValue(func() []byte {
	data := make([]byte, period)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return append(data, data[:maxMoved]...)
})

// streamAt returns n bytes of the stream, at most maxMoved.
func streamAt(position, n int) []byte { return pattern()[position%period:][:n] }

// length returns a random length up to limit, most often a short one.
func (e *end) length(limit int) int { return min(1+e.random.IntN(1<<e.random.IntN(19)), limit) }

// sendSome writes some of the stream up to position limit, and returns how much was taken.
func (e *end) sendSome(limit int) (int, error) {
	data := e.buf[:copy(e.buf, streamAt(e.sent, e.length(limit-e.sent)))]
	cut := e.length(len(data)+1) - 1
	n, err := e.Write(data[:cut], data[cut:])
	if n < 0 || n > len(data) {
		return 0, fmt.Errorf("a Write of %d bytes returned %d", len(data), n)
	}
	clear(data) // exposes a link that kept the slice
	e.sent += n
	return n, err
}

// receiveSome reads some of the stream, by Read or by Peek, and checks it.
func (e *end) receiveSome() (int, error) {
	var data []byte
	var err error
	if e.random.IntN(2) == 0 {
		var n int
		data = e.buf[:e.length(maxMoved)]
		n, err = e.Read(data)
		data = data[:n]
	} else if data, err = e.Peek(e.length(maxMoved)); len(data) > 0 {
		data = data[:e.length(len(data))]
		defer e.Discard(len(data))
	}
	if want := streamAt(e.received, len(data)); !bytes.Equal(data, want) {
		i := 0
		for data[i] == want[i] {
			i++
		}
		return 0, fmt.Errorf("byte %d arrived as %d, not %d", e.received+i, data[i], want[i])
	}
	e.received += len(data)
	return len(data), err
}

func (e *end) wait(write bool) error {
	e.Watch(e.waiter, write)
	e.waiter.Wait(e.ctx)
	if e.ctx.Err() != nil {
		return fmt.Errorf("not woken after sending %d bytes and receiving %d", e.sent, e.received)
	}
	return nil
}

// exchange goes on until the stream has been sent up to one position and received up to another.
func (e *end) exchange(send, receive int) error {
	for e.sent < send || e.received < receive {
		var wrote, read int
		var err error
		if e.sent < send {
			wrote, err = e.sendSome(send)
		}
		if err == nil && e.received < receive {
			read, err = e.receiveSome()
		}
		if err == nil && wrote+read == 0 {
			err = e.wait(e.sent < send)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fill writes until the link takes no more.
func (e *end) fill() error {
	const limit = 256 << 20
	for e.sent < limit {
		if n, err := e.sendSome(limit); n == 0 || err != nil {
			return err
		}
	}
	return fmt.Errorf("the link took %d bytes that nobody read; its buffers must be bounded", limit)
}

// background starts f, and returns a channel for its result.
func background(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

// together runs f beside g.
func together(f, g func() error) error {
	done := background(f)
	return errors.Join(g(), <-done)
}
