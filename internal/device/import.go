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

// imports holds the mappings of peers' memory. Making one is slow, so it lasts until its export is retired.
type imports struct {
	mu       sync.Mutex
	byTicket map[ticket]*mapping
}

type mapping struct {
	made   chan struct{} // closed once memory or err is set
	memory []byte
	err    error
	users  sync.WaitGroup
}

// open returns the memory that a ticket is for. The caller must release it.
func (d *Device) open(p patience, t ticket) (*mapping, error) {
	d.imports.mu.Lock()
	m := d.imports.byTicket[t]
	if m == nil {
		m = &mapping{made: make(chan struct{})}
		d.imports.byTicket[t] = m
		d.holders.Go(func() { d.keepMapped(t, m) })
	}
	m.users.Add(1)
	d.imports.mu.Unlock()
	var err error
	select {
	case <-m.made:
		err = m.err
	case <-p.Done():
		err = p.Err()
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

// keepMapped is the life of a mapping. One that CUDA has refused is remembered as long, so that it is not tried for each message.
func (d *Device) keepMapped(t ticket, m *mapping) {
	p, foreign := t.Pointer, t.Process != thisProcess()
	lease, err := takeLease(t)
	m.err = err
	if err == nil && foreign {
		p, m.err = d.GPU.Import(t.Handle)
	}
	if m.err == nil {
		m.memory = memoryAt(p, int(t.Bytes))
	}
	close(m.made)
	if lease != nil {
		defer func() { _ = lease.Close() }()
		select {
		case <-hangUpOf(lease):
		case <-d.closing:
		}
	}
	d.imports.mu.Lock()
	delete(d.imports.byTicket, t)
	d.imports.mu.Unlock()
	m.users.Wait()
	if m.err == nil && foreign {
		_ = d.GPU.Unimport(p) // there is nobody left to tell
	}
}

func takeLease(t ticket) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), leaseWithin)
	defer cancel()
	conn, err := sys.DialLocal(ctx, t.socket())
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
