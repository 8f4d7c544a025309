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
	"github.com/tutti/tutti/transport"
)

// After the handshake the acceptor says whether the link is the pair's one.
const (
	dropLink byte = iota
	keepLink
)

const (
	// handshakeWithin is how long a silent stranger may hold a connection.
	handshakeWithin = time.Minute
	// acceptPause keeps a lasting fault, such as a lack of descriptors, from becoming a busy loop.
	acceptPause = 10 * time.Millisecond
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

func (m *Mesh) accept(endpoint transport.Endpoint) {
	for {
		link, err := endpoint.Accept()
		switch {
		case err == nil:
			ctx, cancel := context.WithTimeout(m.ctx, handshakeWithin)
			leaveGate := m.gate.Enter(cancel)
			m.workers.Go(func() {
				defer cancel()
				defer leaveGate()
				m.admit(ctx, link, leaveGate)
			})
		case errors.Is(err, net.ErrClosed) || m.ctx.Err() != nil:
			return
		default:
			m.log.Debug("could not accept a link", zap.Error(err))
			time.Sleep(acceptPause)
		}
	}
}

func (m *Mesh) admit(ctx context.Context, link transport.Link, leaveGate func()) {
	stream := linkio.New(ctx, link)
	defer stream.Release()

	greeting, err := auth.Accept(stream, func(hello []byte) ([]byte, bool) {
		_, ok := m.sender(hello)
		return m.job.Key, ok
	})
	if err == nil {
		leaveGate()
		err = ctx.Err() // it may have been evicted at the last moment
	}
	if err != nil {
		m.log.Debug("turned away a connection", zap.Error(err))
		_ = link.Close(ctx) // lets the dialer read why
		return
	}
	peer, _ := m.sender(greeting)
	// When both dial at once, the lower rank's link wins.
	if !m.change(peer, linked, func(s pairState) bool { return s == apart || s == dialing && peer < m.job.Rank }) {
		_, _ = stream.Write([]byte{dropLink}) // without it the dialer tries its next transport, and hears the same
		_ = link.Close(ctx)
		return
	}
	_, _ = stream.Write([]byte{keepLink}) // if the link is broken, the sink finds that out
	m.sink.Attach(peer, link)
}
