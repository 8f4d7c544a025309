package mesh

import (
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
func (m *Mesh) dialInTurn(peer int) (transport.Link, error) {
	endTurn := sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.dials--
		m.startDials()
	})
	defer endTurn()
	defer time.AfterFunc(stuckAfter, endTurn).Stop()
	return m.dialAny(m.ctx, peer, false)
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
		link, err = m.dialAny(m.ctx, peer, false)
	}
	switch {
	case err != nil:
		if m.transition(peer, unlinked, isDialing) && m.ctx.Err() == nil {
			m.sink.Unreachable(peer, err)
		}
	case m.transition(peer, linked, isDialing):
		m.sink.Attach(peer, link)
	default:
		linkio.Drop(link)
	}
}

// DialControl makes a separate link to a peer, which that passes to its [Job.Control].
func (m *Mesh) DialControl(ctx context.Context, peer int) (transport.Link, error) {
	return m.dialAny(ctx, peer, true)
}

// dialAny tries the transports in order, so whether two ranks share memory is found by trying.
func (m *Mesh) dialAny(ctx context.Context, peer int, control bool) (transport.Link, error) {
	var failures error
	for i, own := range m.Addresses {
		theirs, ok := m.addressOf(peer, own.Transport)
		if !ok {
			continue
		}
		link, err := m.dialWithRetry(ctx, m.endpoints[i], string(theirs.Addr), hello{uint32(m.job.Rank), uint32(peer), control})
		if err == nil && control {
			return link, nil
		}
		if err == nil && failures != nil {
			m.fellBack.Do(func() {
				m.log.Info("using a later transport", zap.Int("peer", peer), zap.String("transport", own.String()), zap.Error(failures))
			})
		}
		if err == nil {
			return m.wrap(link, peer, own), nil
		}
		if errors.Is(err, errCrossed) || errors.As(err, new(rankShortage)) {
			return nil, err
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
	return nil, failures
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
func (m *Mesh) dialWithRetry(ctx context.Context, endpoint transport.Endpoint, addr string, h hello) (transport.Link, error) {
	for range secure.MaxPending {
		link, err := secure.Redial(ctx, func() (transport.Link, error) { return m.dial(ctx, endpoint, addr, h) })
		if !secure.OutOfDescriptors(err) {
			return link, err
		}
		if !m.gate.MakeRoom() {
			break
		}
		time.Sleep(acceptPause)
	}
	return nil, rankShortage{m.job.Rank, m.shortage()}
}

func (m *Mesh) dial(ctx context.Context, endpoint transport.Endpoint, addr string, h hello) (transport.Link, error) {
	if !m.reserve.fill() {
		return nil, syscall.EMFILE
	}
	link, err := endpoint.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	stream := linkio.New(ctx, link)
	defer stream.Release()
	if err = auth.Dial(stream, m.job.Key, h.encode()); err == nil {
		err = readVerdict(stream, int(h.To))
	}
	if err != nil {
		linkio.Drop(link)
		return nil, err
	}
	return link, nil
}

func readVerdict(r io.Reader, peer int) error {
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
