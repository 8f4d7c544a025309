package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/auth"
	"github.com/tutti/tutti/internal/linkio"
	"github.com/tutti/tutti/internal/secure"
	"github.com/tutti/tutti/transport"
)

// After the handshake the acceptor says whether the link is the pair's one.
const (
	dropLink byte = iota
	keepLink
	noDescriptors // a secure.Shortage follows
)

const (
	// handshakeWithin is how long a silent stranger may hold a connection.
	handshakeWithin = time.Minute
	// acceptPause keeps a lasting fault, such as a lack of descriptors, from becoming a busy loop.
	acceptPause = 10 * time.Millisecond
	// starvedPauses is how many pauses in a row an endpoint may be without a descriptor, even from the reserve.
	starvedPauses = 1000
	// refuseWithin is how long a silent stranger may hold the last descriptors.
	refuseWithin = time.Second
)

func hello(from, to int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(from)), uint32(to))
}

// sender returns the rank that a hello comes from, if it is from another rank of the job to this one.
func (m *Mesh) sender(hello []byte) (int, bool) {
	if len(hello) != 8 {
		return 0, false
	}
	from, to := int(binary.BigEndian.Uint32(hello)), int(binary.BigEndian.Uint32(hello[4:]))
	return from, to == m.job.Rank && from != to && from >= 0 && from < m.job.Size
}

func (m *Mesh) accept(endpoint transport.Endpoint, on Address) {
	for starved := 0; starved < starvedPauses; {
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
	// The program has taken the reserve too. Dialers would wait for ever unless refused.
	m.log.Warn("no longer accepting links", zap.Error(m.shortage()))
	_ = endpoint.Close() // nothing is lost with a listener
}

// receive starts the handshake on a new link.
func (m *Mesh) receive(link transport.Link, on Address) {
	if !m.reserve.fill() {
		m.refuse(link)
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

// refuse tells the dialer that this rank is out of descriptors, and gives back the reserve's for the next one.
func (m *Mesh) refuse(link transport.Link) {
	ctx, cancel := context.WithTimeout(m.ctx, refuseWithin)
	defer cancel()
	stream := linkio.New(ctx, link)
	defer stream.Release()
	if _, err := m.authenticate(stream); err == nil {
		verdict, _ := binary.Append([]byte{noDescriptors}, binary.BigEndian, m.shortage()) // its size is fixed
		_, _ = stream.Write(verdict)
	}
	_ = link.Close(ctx) // lets the dialer read why
}

func (m *Mesh) authenticate(stream *linkio.Stream) (peer int, err error) {
	_, err = auth.Accept(stream, func(hello []byte) (key []byte, ok bool) {
		peer, ok = m.sender(hello)
		return m.job.Key, ok
	})
	return peer, err
}

func (m *Mesh) admit(ctx context.Context, link transport.Link, on Address, leaveGate func()) {
	stream := linkio.New(ctx, link)
	defer stream.Release()

	peer, err := m.authenticate(stream)
	if err == nil {
		leaveGate()
		err = ctx.Err() // it may have been evicted at the last moment
	}
	if err != nil {
		m.log.Debug("turned away a connection", zap.Error(err))
		_ = link.Close(ctx) // lets the dialer read why
		return
	}
	// When both dial at once, the lower rank's link wins.
	if !m.change(peer, linked, func(s pairState) bool { return s == apart || s == dialing && peer < m.job.Rank }) {
		_, _ = stream.Write([]byte{dropLink}) // without it the dialer tries its next transport, and hears the same
		_ = link.Close(ctx)
		return
	}
	_, _ = stream.Write([]byte{keepLink}) // if the link is broken, the sink finds that out
	m.sink.Attach(peer, m.dress(link, peer, on))
}
