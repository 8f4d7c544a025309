package mesh

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// errCrossed means that the peer is dialing too, and its link is the one to keep.
var errCrossed = errors.New("the peer is making the link")

const (
	// redialAfter is how long to wait for a crossing link before asking again, in case it was never made.
	// It doubles each time, since on an overloaded host that link is merely slow.
	redialAfter = 200 * time.Millisecond
	// maxDials is how many links a rank makes at once. Were all ranks to dial all others together, every dial would
	// cross another, and the handshakes would be so slow as to time out.
	maxDials = 16
	// stuckAfter is when a dial stops counting towards maxDials, so that stopped peers do not block the links to others.
	stuckAfter = 3 * time.Second
)

// Connect asks for the link to a peer, unless there is one. It must not be called after Close.
func (m *Mesh) Connect(peer int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pairs[peer] == unlinked {
		m.wanted = append(m.wanted, peer)
		m.startDials()
	}
}

func (m *Mesh) startDials() {
	for len(m.wanted) > 0 && m.dials < maxDials && m.ctx.Err() == nil {
		peer := m.wanted[0]
		m.wanted = m.wanted[1:]
		if m.pairs[peer] == unlinked {
			m.pairs[peer] = dialing
			m.dials++
			m.workers.Go(func() { m.connect(peer) })
		}
	}
}

// dialInTurn is dialAny for a dial that counts towards maxDials.
func (m *Mesh) dialInTurn(peer int) (connection, error) {
	endTurn := sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.dials--
		m.startDials()
	})
	defer endTurn()
	defer time.AfterFunc(stuckAfter, endTurn).Stop()
	return m.dialAny(m.ctx, peer, forMessages)
}

func (m *Mesh) connect(peer int) {
	link, err := m.dialInTurn(peer)
	for pause := redialAfter; errors.Is(err, errCrossed); pause = min(2*pause, stuckAfter) {
		select {
		case <-time.After(pause):
		case <-m.ctx.Done():
		}
		if m.ctx.Err() != nil || !m.transition(peer, dialing, isDialing) {
			return
		}
		link, err = m.dialAny(m.ctx, peer, forMessages)
	}
	switch {
	case err != nil:
		if m.transition(peer, unlinked, isDialing) && m.ctx.Err() == nil {
			m.sink.Unreachable(peer, err)
		}
	case m.transition(peer, linked, isDialing):
		m.attach(peer, link)
	default:
		linkio.Drop(link)
	}
}

// DialControl makes a separate link to a peer, which that passes to its [Job.Control].
func (m *Mesh) DialControl(ctx context.Context, peer int) (transport.Link, error) {
	c, err := m.dialAny(ctx, peer, forControl)
	return c.Link, err
}

// dialAny tries the transports in order, so whether two ranks share memory is found by trying.
func (m *Mesh) dialAny(ctx context.Context, peer int, why purpose) (connection, error) {
	var failures error
	for i, own := range m.Addresses {
		theirs, ok := m.addressOf(peer, own.Transport)
		if !ok {
			continue
		}
		link, err := m.dialWithRetry(ctx, i, string(theirs.Addr), hello{uint32(m.job.Rank), uint32(peer), why})
		if err == nil && failures != nil && why == forMessages {
			m.fellBack.Do(func() {
				m.log.Info("using a later transport", zap.Int("peer", peer), zap.String("transport", own.String()), zap.Error(failures))
			})
		}
		if err == nil || errors.Is(err, errCrossed) || errors.As(err, new(rankShortage)) {
			return link, err
		}
		err = fmt.Errorf("%s: %w%s", own, err, adviceFor(own, err))
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	if failures == nil {
		failures = errors.New("the two ranks have no transport in common; give every rank the same transports")
	}
	return connection{}, failures
}

// adviceFor says what to change if another host could not be dialed.
func adviceFor(own Address, err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && !own.Multiplexed {
		if to, ok := op.Addr.(*net.TCPAddr); ok && !to.IP.IsLoopback() {
			return " (if that rank is running, give it another listen or advertised address, or use the mux transport)"
		}
	}
	return ""
}

// dialWithRetry tries again if the peer evicted this rank, or if pending handshakes hold this rank's descriptors.
func (m *Mesh) dialWithRetry(ctx context.Context, endpoint int, addr string, h hello) (connection, error) {
	for range secure.MaxPending {
		link, err := secure.Redial(ctx, func() (connection, error) { return m.dial(ctx, endpoint, addr, h) })
		if !secure.OutOfDescriptors(err) {
			return link, err
		}
		if !m.gate.MakeRoom() {
			break
		}
		time.Sleep(acceptPause)
	}
	return connection{}, rankShortage{m.job.Rank, m.shortage()}
}

func (m *Mesh) dial(ctx context.Context, endpoint int, addr string, h hello) (c connection, err error) {
	if !m.reserve.fill() {
		return c, syscall.EMFILE
	}
	c.on = m.Addresses[endpoint]
	if c.Link, err = m.endpoints[endpoint].Dial(ctx, addr); err != nil {
		return connection{}, err
	}
	stream, began := linkio.New(ctx, c.Link), time.Now()
	defer stream.Release()
	err = auth.Dial(stream, m.job.Key, h.encode())
	c.roundTrip = time.Since(began) / 2
	if err == nil {
		err = m.secure(ctx, &c, int(h.To), true)
	}
	if err == nil {
		err = readVerdict(ctx, c, int(h.To))
	}
	if err != nil {
		linkio.Drop(c)
		return connection{}, err
	}
	return c, nil
}

func readVerdict(ctx context.Context, link transport.Link, peer int) error {
	r := linkio.New(ctx, link)
	defer r.Release()
	var verdict [1]byte
	if _, err := io.ReadFull(r, verdict[:]); err != nil {
		return err
	}
	switch verdict[0] {
	case keepLink:
		return nil
	case noDescriptors:
		short := rankShortage{rank: peer}
		if err := binary.Read(r, binary.BigEndian, &short.Shortage); err != nil {
			return err
		}
		return short
	}
	return errCrossed
}

// RoundTrip returns how long it takes to connect to a peer on another host, or 0 if that cannot be done before ctx ends.
// The peer's kernel answers, so the time does not depend on how busy the peer is.
func (m *Mesh) RoundTrip(ctx context.Context, peer int) time.Duration {
	for i, own := range m.Addresses {
		theirs, ok := m.addressOf(peer, own.Transport)
		if remote, _, multiplexed := m.traits(peer, own); !ok || !remote || multiplexed {
			continue
		}
		var least time.Duration
		for range 3 { // the first may have to look for the way
			began := time.Now()
			link, err := m.endpoints[i].Dial(ctx, string(theirs.Addr))
			if err != nil {
				break
			}
			took := time.Since(began)
			least = min(cmp.Or(least, took), took)
			linkio.Drop(link)
		}
		return least
	}
	return 0
}
