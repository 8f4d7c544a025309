package device

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
)

// leaseWithin is how long an exporter may take to answer.
const leaseWithin = 10 * time.Second

// A mapping is a peer's export in this process.
type mapping struct {
	made   chan struct{} // closed once memory or err is set
	memory []byte
	err    error
	users  sync.WaitGroup
}

// open maps a peer's export, or finds it mapped. The caller must release the mapping.
func (d *Device) open(ctx canceler, h exportHandle) (*mapping, error) {
	d.mu.Lock()
	m := d.imports[h]
	if m == nil {
		m = &mapping{made: make(chan struct{})}
		d.imports[h] = m
		d.cleanups.Go(func() { d.keepMapped(h, m) })
	}
	m.users.Add(1)
	d.mu.Unlock()
	var err error
	select {
	case <-m.made:
		err = m.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		m.release()
		return nil, err
	}
	return m, nil
}

func (m *mapping) release() {
	if m != nil {
		m.users.Done()
	}
}

// keepMapped maps an export, and unmaps it when it is retired or the device closes.
// If CUDA refuses, the error is cached for as long, so that each message does not try again.
func (d *Device) keepMapped(h exportHandle, m *mapping) {
	p, foreign := h.Pointer, h.Process != thisProcess()
	lease, err := takeLease(h)
	m.err = err
	if err == nil && foreign {
		p, m.err = d.GPU.Import(h.Handle)
	}
	if m.err == nil {
		m.memory = memoryAt(p, int(h.Bytes))
	}
	close(m.made)
	if lease != nil {
		defer func() { _ = lease.Close() }()
		select {
		case <-watchClose(lease):
		case <-d.closing:
		}
	}
	d.mu.Lock()
	delete(d.imports, h)
	d.mu.Unlock()
	m.users.Wait()
	if m.err == nil && foreign {
		_ = d.GPU.Unimport(p) // no call is left to return an error
	}
}

func takeLease(h exportHandle) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), leaseWithin)
	defer cancel()
	conn, err := sys.DialLocal(ctx, h.socket())
	if err != nil {
		return nil, fmt.Errorf("its owner cannot be reached: %w", err)
	}
	_ = conn.SetReadDeadline(time.Now().Add(leaseWithin))
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("its owner does not answer: %w", err)
	}
	_ = conn.SetReadDeadline(time.Time{})
	return conn, nil
}
