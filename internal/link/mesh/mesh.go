// Package mesh makes a rank's links when they are first needed: one for each pair of ranks, authenticated,
// on the first transport that works between the two.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/compress"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// An Address is where a rank listens on one transport.
type Address struct {
	Transport string
	Addr      string
}

// A Sink is told the outcome of connecting.
type Sink interface {
	Attach(peer int, link transport.Link)
	Unreachable(peer int, err error)
}

// A Job is what a mesh needs to know of the other ranks.
type Job struct {
	Rank, Size int
	Key        []byte // known to the job's ranks only
	Addresses  func(rank int) []Address
	// Compresses reports whether a link to rank on a transport is compressed. Both ends must agree. It may be nil.
	Compresses func(rank int, transport string) bool
	// Control takes the links that peers make with [Mesh.DialControl], and must not wait. It may be nil.
	Control func(peer int, link transport.Link)
}

// A Mesh is one rank's endpoints.
type Mesh struct {
	endpoints []transport.Endpoint
	addresses []Address // of the endpoints, the preferred first
	unusable  error     // why other transports have none
	log       *zap.Logger
	job       Job
	sink      Sink
	gate      secure.Gate

	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	fellBack sync.Once
	ranOut   sync.Once
	reserve  reserve

	mu     sync.Mutex
	pairs  map[int]pairState
	wanted []int // peers that wait for their turn to be dialed
	dials  int
}

type pairState uint8

const (
	apart pairState = iota
	dialing
	linked
)

// Listen opens an endpoint on each transport that can be used here, on one of ports. It fails if none can be, or if
// the ports are all taken.
func Listen(ctx context.Context, transports []transport.Transport, cfg transport.Config, ports netaddr.Ports, log *zap.Logger) (*Mesh, error) {
	m := &Mesh{log: log, pairs: map[int]pairState{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	var failures error
	for _, t := range transports {
		var endpoint transport.Endpoint
		err := ports.Try(func(port uint16) (err error) {
			cfg.Port = port
			endpoint, err = t.Listen(ctx, cfg)
			return err
		})
		if errors.Is(err, netaddr.ErrBusy) {
			m.Close()
			return nil, fmt.Errorf("transport %s: %w", t.Name(), err)
		}
		if secure.OutOfDescriptors(err) {
			err = shortRank{cfg.Rank, shortOf(len(transports) + cfg.Size - 1)}
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("transport %s: %w", t.Name(), err))
			continue
		}
		m.endpoints = append(m.endpoints, endpoint)
		m.addresses = append(m.addresses, Address{Transport: t.Name(), Addr: endpoint.Addr()})
		if t.Name() != "inproc" { // whose links take no descriptors
			m.reserve.size = perHandshake
		}
	}
	if len(m.endpoints) == 0 {
		m.Close()
		return nil, failures
	}
	m.unusable = failures
	if failures != nil {
		log.Info("doing without a transport", zap.Error(failures))
	}
	return m, nil
}

// Addresses returns where this rank listens.
func (m *Mesh) Addresses() []Address { return m.addresses }

// Unusable says why some transports could not be opened, or is nil.
func (m *Mesh) Unusable() error { return m.unusable }

// Serve starts to accept links.
func (m *Mesh) Serve(job Job, sink Sink) {
	m.job, m.sink = job, sink
	m.reserve.fill()
	for i, endpoint := range m.endpoints {
		m.workers.Go(func() { m.accept(endpoint, m.addresses[i]) })
	}
}

// Close stops making links. Those that the sink has stay open.
func (m *Mesh) Close() {
	m.cancel()
	for _, endpoint := range m.endpoints {
		_ = endpoint.Close() // nothing is lost with a listener
	}
	m.workers.Wait()
	m.reserve.release()
}

// dress returns an authenticated link in the form in which the sink is to use it.
func (m *Mesh) dress(link transport.Link, peer int, on Address) transport.Link {
	if m.job.Compresses != nil && m.job.Compresses(peer, on.Transport) {
		return compress.Wrap(link)
	}
	return link
}

// Find returns the address on a transport, if there is one.
func Find(addresses []Address, transport string) (string, bool) {
	i := slices.IndexFunc(addresses, func(a Address) bool { return a.Transport == transport })
	if i < 0 {
		return "", false
	}
	return addresses[i].Addr, true
}

// change sets the state of the pair with peer if allowed says so of its present one.
func (m *Mesh) change(peer int, to pairState, allowed func(pairState) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !allowed(m.pairs[peer]) {
		return false
	}
	m.pairs[peer] = to
	return true
}

func isDialing(s pairState) bool { return s == dialing }
