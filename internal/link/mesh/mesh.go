// Package mesh makes a rank's links when they are first needed: one for each pair of ranks, on the first transport
// that works between the two. It authenticates them, and adds encryption, further connections and compression as needed.
package mesh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/stripe"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// An Address is where a rank listens on one transport. It goes into the rank table, with the traits that peers need.
type Address struct {
	Transport    string // the name by which two ranks find a transport that both have
	Addr         []byte // need not be text
	SharedMemory bool   `json:",omitempty"`
	Multiplexed  bool   `json:",omitempty"`
}

func (a Address) String() string { return a.Transport }

// A Sink is told the outcome of connecting.
type Sink interface {
	// Attach is given a [linkio.Remote] if the peer is on another host.
	Attach(peer int, link transport.Link)
	Unreachable(peer int, err error)
}

// A Job is what a mesh needs to know of the other ranks.
type Job struct {
	Rank, Size int
	Key        []byte // known to the job's ranks only
	Addresses  func(rank int) []Address
	TLS        secure.Mode // all ranks must have the same
	// Remote reports whether a rank is on another host. It may be nil.
	Remote func(rank int) bool
	// Compresses reports whether network links to rank are compressed. Both ends must agree. It may be nil.
	Compresses func(rank int) bool
	// Control takes the links that peers make with [Mesh.DialControl], and must not wait. It may be nil.
	Control func(peer int, link transport.Link)
}

// A Mesh owns one rank's endpoints, and gives its sink at most one link for each peer.
// Call Listen, Serve, any number of Connect and DialControl from any goroutine, and then Close.
type Mesh struct {
	Addresses []Address // of the endpoints, the preferred first
	Unusable  error     // why the other transports could not be opened

	endpoints []transport.Endpoint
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

	stripes      map[int]*stripe.Link // by peer
	stripesTaken int
}

type pairState uint8

const (
	unlinked pairState = iota
	dialing
	linked
)

// Listen opens an endpoint, on one of ports, for each transport that can be used here. It fails if there is no such
// transport, or if all the ports are taken.
func Listen(ctx context.Context, transports []transport.Transport, cfg transport.Config, ports netaddr.Ports, log *zap.Logger) (*Mesh, error) {
	m := &Mesh{log: log, pairs: map[int]pairState{}, stripes: map[int]*stripe.Link{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	for _, t := range transports {
		var endpoint transport.Endpoint
		cfg.Traits = new(transport.Traits)
		err := ports.Try(func(port uint16) (err error) {
			cfg.Port = port
			endpoint, err = t.Listen(ctx, cfg)
			return err
		})
		own := Address{Transport: t.Name(), SharedMemory: cfg.Traits.SharedMemory, Multiplexed: cfg.Traits.Multiplexed}
		if errors.Is(err, netaddr.ErrBusy) {
			m.Close()
			return nil, fmt.Errorf("transport %s: %w", own, err)
		}
		if secure.OutOfDescriptors(err) {
			err = rankShortage{cfg.Rank, shortageFor(len(transports) + cfg.Size - 1)}
		}
		if err != nil {
			m.Unusable = errors.Join(m.Unusable, fmt.Errorf("transport %s: %w", own, err))
			continue
		}
		own.Addr = []byte(endpoint.Addr())
		m.endpoints, m.Addresses = append(m.endpoints, endpoint), append(m.Addresses, own)
		if !cfg.Traits.NoDescriptors {
			m.reserve.size = perHandshake
		}
	}
	if len(m.endpoints) == 0 {
		m.Close()
		return nil, m.Unusable
	}
	if m.Unusable != nil {
		log.Info("doing without a transport", zap.Error(m.Unusable))
	}
	return m, nil
}

// TraitsOf returns the traits of a transport before the rank has a job. It opens an endpoint on loopback, and closes it.
func TraitsOf(ctx context.Context, t transport.Transport) (traits transport.Traits) {
	cfg := transport.Config{Host: netaddr.Loopback, Size: 1, Key: []byte(rand.Text()), Traits: &traits}
	if endpoint, err := t.Listen(ctx, cfg); err == nil { // otherwise the real Listen reports the error
		_ = endpoint.Close()
	}
	return traits
}

// Serve starts to accept links.
func (m *Mesh) Serve(job Job, sink Sink) {
	m.job, m.sink = job, sink
	m.reserve.fill()
	for i, endpoint := range m.endpoints {
		m.workers.Go(func() { m.accept(endpoint, m.Addresses[i]) })
	}
}

// Close stops making links. Those that the sink has stay open.
func (m *Mesh) Close() {
	m.mu.Lock() // so that no worker starts after this
	m.cancel()
	m.mu.Unlock()
	for _, endpoint := range m.endpoints {
		_ = endpoint.Close() // closing a listener loses no data
	}
	m.workers.Wait()
	m.reserve.release()
}

// addressOf returns a peer's address on a transport, if it has one.
func (m *Mesh) addressOf(peer int, transport string) (Address, bool) {
	for _, a := range m.job.Addresses(peer) {
		if a.Transport == transport {
			return a, true
		}
	}
	return Address{}, false
}

// transition sets the state of the pair with peer, if allowed accepts its present state.
func (m *Mesh) transition(peer int, to pairState, allowed func(pairState) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !allowed(m.pairs[peer]) {
		return false
	}
	m.pairs[peer] = to
	return true
}

func isDialing(s pairState) bool { return s == dialing }
