package control

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/tutti/tutti/internal/net/tunnel"
)

// RelayWindow bounds what the service holds for each direction of a relayed connection.
const RelayWindow = 1 << 20

// A Relay connects a rank with others of its job through the service. All its connections share one of their own to
// the service, and end if that is closed. Its methods are safe for concurrent use.
type Relay struct {
	trunk    *tunnel.Trunk
	accepted chan *tunnel.Stream
	closed   context.Context
	close    context.CancelFunc
}

// OpenRelay makes rank reachable through the service of id. Call it before that rank joins.
// The context governs only the opening.
func OpenRelay(ctx context.Context, id ID, rank int) (*Relay, error) {
	if err := checkRank(rank, MaxRanks); err != nil {
		return nil, fmt.Errorf("bootstrap: %w", err)
	}
	c, err := connect(ctx, id, Message{Kind: KindRelay, Rank: rank})
	if err != nil {
		return nil, err
	}
	r := &Relay{trunk: tunnel.New(c, tunnel.Options{Dialed: true, Window: RelayWindow}), accepted: make(chan *tunnel.Stream)}
	r.closed, r.close = context.WithCancel(context.Background())
	go r.accept()
	return r, nil
}

func (r *Relay) accept() {
	for {
		stream, err := r.trunk.Accept()
		if err != nil {
			return
		}
		select {
		case r.accepted <- stream:
		case <-r.closed.Done():
			_ = stream.Close()
		}
	}
}

// Dial returns a connection to another rank, once that has accepted it.
func (r *Relay) Dial(ctx context.Context, rank int) (net.Conn, error) {
	stream, err := r.trunk.Call(ctx, binary.BigEndian.AppendUint32(nil, uint32(rank)))
	switch {
	case err == nil:
		return relayed{stream, r.trunk}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("bootstrap: the service cannot relay to rank %d: one of the two is gone", rank)
}

// Accept waits for a connection from another rank. After Close it returns net.ErrClosed.
func (r *Relay) Accept() (net.Conn, error) {
	select {
	case stream := <-r.accepted:
		_ = stream.Welcome() // if it is broken, the first read says so
		return relayed{stream, r.trunk}, nil
	case <-r.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close stops accepting. Connections already made stay open. The error is always nil.
func (r *Relay) Close() error {
	r.close()
	r.trunk.Release()
	return nil
}

// relayed tells the end of the service from that of the peer.
type relayed struct {
	*tunnel.Stream
	trunk *tunnel.Trunk
}

func (c relayed) Read(p []byte) (int, error) {
	n, err := c.Stream.Read(p)
	if err != nil && c.trunk.Closed() {
		err = errors.New("the bootstrap service, which relayed their link, is gone")
	}
	return n, err
}
