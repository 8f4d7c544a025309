package mesh

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/compress"
	"github.com/tutti/tutti/internal/link/encrypt"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/link/stripe"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/transport"
)

// A connection is what a transport has made, once it is authenticated and, if need be, encrypted.
type connection struct {
	transport.Link
	on        Address
	roundTrip time.Duration // as the handshake found it
}

// traits returns those of the way to a peer. Either end's count, so that the two agree even if their transports only share a name.
func (m *Mesh) traits(peer int, on Address) (remote, sharedMemory, multiplexed bool) {
	theirs, _ := m.addressOf(peer, on.Transport)
	sharedMemory = on.SharedMemory || theirs.SharedMemory
	return !sharedMemory && m.job.Remote != nil && m.job.Remote(peer), sharedMemory, on.Multiplexed || theirs.Multiplexed
}

// secure runs the handshake of TLS on a connection that has been authenticated, if the pair is to have that.
func (m *Mesh) secure(ctx context.Context, c *connection, peer int, dialed bool) error {
	remote, sharedMemory, _ := m.traits(peer, c.on)
	if sharedMemory || !m.job.TLS.Covers(remote) {
		return nil
	}
	link, err := encrypt.Handshake(ctx, c.Link, auth.Derive(m.job.Key, "links", nil), dialed)
	if err == nil {
		c.Link = link
	}
	return err
}

// striped returns a connection as package stripe needs it.
func (m *Mesh) striped(c connection) transport.Link {
	if m.job.TLS.Covers(true) {
		return c.Link
	}
	return linkio.NewBacklog(c.Link)
}

// attach gives the sink its link to a peer, on a first connection.
func (m *Mesh) attach(peer int, c connection) {
	remote, sharedMemory, multiplexed := m.traits(peer, c.on)
	compressed := func(link transport.Link) transport.Link {
		if !sharedMemory && m.job.Compresses != nil && m.job.Compresses(peer) {
			return compress.Wrap(link)
		}
		return link
	}
	if !remote {
		m.sink.Attach(peer, compressed(c.Link))
		return
	}
	link := &linkio.Remote{Link: compressed(c.Link), RoundTrip: c.roundTrip}
	if !multiplexed {
		striped := stripe.New(c.roundTrip, func() { m.addStripe(peer) })
		link.Bulk, link.OpenBulk = compressed(striped), striped.Open
		m.mu.Lock()
		m.stripes[peer] = striped
		m.mu.Unlock()
	}
	m.sink.Attach(peer, link)
}

// maxStripes is how many connections a rank may have beyond one for each peer. In a large job, the ranks of a host fill
// its line together.
func (m *Mesh) maxStripes() int { return min(512/m.job.Size, 2*stripe.MaxConns) }

// takeStripe returns the link to a peer, if that may have one more connection, and counts that.
func (m *Mesh) takeStripe(peer int) *stripe.Link {
	if m.stripes[peer] == nil || m.stripesTaken == m.maxStripes() || m.ctx.Err() != nil {
		return nil
	}
	m.stripesTaken++
	return m.stripes[peer]
}

// addStripe dials another connection for the link to a peer, and does not wait for it. A failure costs only speed.
func (m *Mesh) addStripe(peer int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	link := m.takeStripe(peer)
	if link == nil {
		return
	}
	m.workers.Go(func() {
		ctx, cancel := context.WithTimeout(m.ctx, handshakeWithin)
		defer cancel()
		c, err := m.dialAny(ctx, peer, forStripe)
		m.log.Debug("dialed another connection", zap.Int("peer", peer), zap.Error(err))
		if err == nil {
			link.Add(m.striped(c))
		}
	})
}
