// Package mux connects ranks across firewalls and address translation. Its links are yamux streams.
//
// The ranks of a job on one Linux host share one listening port. Two ranks' streams run on a connection that either
// of them has made, so it is enough that one can reach the other. If neither can, the streams run on each rank's
// connection to the bootstrap service, which relays them. Package tcp is faster wherever it works.
package mux

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/transport"
)

const name = "mux"

// New returns the mux transport.
func New() transport.Transport { return multiplexed{awaitPeer} }

type multiplexed struct{ awaitPeer time.Duration }

func (multiplexed) Name() string { return name }

func (m multiplexed) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	cfg.Declare(transport.Traits{Multiplexed: true})
	e, err := listen(ctx, cfg, m.awaitPeer)
	if err != nil {
		return nil, err
	}
	opened := func(context.Context, transport.Config) (net.Listener, error) { return e, nil }
	return transport.FromConn(name, opened, e.dial).Listen(ctx, cfg)
}

// A token identifies an endpoint.
type token [16]byte

// An address is written "host:port/rank/token".
type address struct {
	hostPort string
	rank     int
	token    token
}

func (a address) Network() string { return name }
func (a address) String() string  { return fmt.Sprintf("%s/%d/%x", a.hostPort, a.rank, a.token) }

func parseAddress(text string) (address, error) {
	if parts := strings.Split(text, "/"); len(parts) == 3 {
		rank, rankErr := strconv.Atoi(parts[1])
		t, tokenErr := hex.DecodeString(parts[2])
		if errors.Join(rankErr, tokenErr) == nil && len(t) == len(token{}) {
			return address{parts[0], rank, token(t)}, nil
		}
	}
	return address{}, fmt.Errorf("%q is not the address of a mux endpoint", text)
}
