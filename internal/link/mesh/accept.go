package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// After the handshake, the acceptor says whether the pair keeps this link.
const (
	dropLink byte = iota
	keepLink
	noDescriptors // a secure.Shortage follows
)

const (
	// handshakeWithin is how long an unauthenticated client may hold a connection.
	handshakeWithin = time.Minute
	// acceptPause keeps a lasting fault, such as a lack of descriptors, from becoming a busy loop.
	acceptPause = 10 * time.Millisecond
	// maxStarvedPauses is how many pauses in a row an endpoint may be without a descriptor, even from the reserve.
	maxStarvedPauses = 1000
	// refuseWithin is how long an unauthenticated client may hold the last descriptors.
	refuseWithin = time.Second
)

// A hello opens a handshake.
type hello struct {
	From, To uint32
	Purpose  purpose
}

type purpose uint8

const (
	forMessages purpose = iota
	forControl
	forStripe // it is one more connection of the link for messages
)

func (h hello) encode() []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, h) // its size is fixed
	return encoded
}

// decodeHello reports false unless the hello is from another rank of the job to this one.
func (m *Mesh) decodeHello(encoded []byte) (h hello, ok bool) {
	n, err := binary.Decode(encoded, binary.BigEndian, &h)
	return h, err == nil && n == len(encoded) && h.To == uint32(m.job.Rank) && h.From != h.To && h.From < uint32(m.job.Size) &&
		(h.Purpose != forControl || m.job.Control != nil)
}

func (m *Mesh) accept(endpoint transport.Endpoint, on Address) {
	for starved := 0; starved < maxStarvedPauses; {
		link, err := endpoint.Accept()
		switch {
		case err == nil:
			starved = 0
			m.receive(link, on)
			continue
		case errors.Is(err, net.ErrClosed) || m.ctx.Err() != nil:
			return
		case !secure.OutOfDescriptors(err):
			m.log.Debug("could not accept a link", zap.Error(err))
		case !m.gate.MakeRoom():
			m.reserve.release()
			starved++
		}
		time.Sleep(acceptPause)
	}
	// The program has used up the reserved descriptors too. Closing the endpoint keeps dialers from waiting for ever.
	m.log.Warn("no longer accepting links", zap.Error(m.shortage()))
	_ = endpoint.Close() // closing a listener loses no data
}

// receive starts the handshake on a new link.
func (m *Mesh) receive(link transport.Link, on Address) {
	if !m.reserve.fill() {
		m.refuse(link, on)
		return
	}
	ctx, cancel := context.WithTimeout(m.ctx, handshakeWithin)
	leaveGate := m.gate.Enter(cancel)
	m.workers.Go(func() {
		defer cancel()
		defer leaveGate()
		m.admit(ctx, link, on, leaveGate)
	})
}

// refuse tells the dialer that this rank is out of descriptors. Closing the link frees the reserved ones for the next dialer.
func (m *Mesh) refuse(link transport.Link, on Address) {
	ctx, cancel := context.WithTimeout(m.ctx, refuseWithin)
	defer cancel()
	c := connection{Link: link, on: on}
	if h, err := m.authenticate(ctx, link); err == nil && m.secure(ctx, &c, int(h.From), false) == nil {
		verdict, _ := binary.Append([]byte{noDescriptors}, binary.BigEndian, m.shortage()) // its size is fixed
		writeVerdict(ctx, c, verdict...)
	}
	_ = c.Close(ctx) // lets the dialer read why
}

func (m *Mesh) authenticate(ctx context.Context, link transport.Link) (h hello, err error) {
	stream := linkio.New(ctx, link)
	defer stream.Release()
	_, err = auth.Accept(stream, func(encoded []byte) (key []byte, ok bool) {
		h, ok = m.decodeHello(encoded)
		return m.job.Key, ok
	})
	return h, err
}

func (m *Mesh) admit(ctx context.Context, link transport.Link, on Address, leaveGate func()) {
	began := time.Now()
	h, err := m.authenticate(ctx, link)
	peer, c := int(h.From), connection{link, on, time.Since(began)}
	if err == nil {
		leaveGate()
		err = ctx.Err() // it may have been evicted at the last moment
	}
	if err == nil {
		err = m.secure(ctx, &c, peer, false)
	}
	if err != nil {
		m.log.Debug("turned away a connection", zap.Error(err))
		_ = c.Close(ctx) // lets the dialer read why
		return
	}
	keep := m.keeper(h, c)
	if keep == nil {
		writeVerdict(ctx, c, dropLink) // if this is lost, the dialer tries its next transport and gets the same answer
		_ = c.Close(ctx)
		return
	}
	writeVerdict(ctx, c, keepLink) // if the link is broken, its user finds that out
	keep()
}

// keeper returns what takes a connection, or nil if it is not wanted.
func (m *Mesh) keeper(h hello, c connection) func() {
	peer := int(h.From)
	switch h.Purpose {
	case forControl:
		return func() { m.job.Control(peer, c.Link) }
	case forStripe:
		m.mu.Lock()
		defer m.mu.Unlock()
		if link := m.takeStripe(peer); link != nil {
			return func() { link.Add(m.striped(c)) }
		}
	case forMessages:
		// When both dial at once, the lower rank's link wins.
		if m.transition(peer, linked, func(s pairState) bool { return s == unlinked || s == dialing && peer < m.job.Rank }) {
			return func() { m.attach(peer, c) }
		}
	}
	return nil
}

func writeVerdict(ctx context.Context, link transport.Link, verdict ...byte) {
	stream := linkio.New(ctx, link)
	defer stream.Release()
	_, _ = stream.Write(verdict)
}
