// Package transport defines how bytes move between two ranks.
//
// A transport only supplies byte pipes. Authentication, message matching and flow control are done once, above it,
// so a new transport is short. [FromConn] makes one from any net.Conn dialer and listener, and package transporttest
// checks one against the rules given here. Packages shm, tcp, mux and inproc are the built-in transports.
package transport

import (
	"context"
	"net"
	"net/netip"
)

// A Transport is one way of connecting ranks. It must be safe for concurrent use.
type Transport interface {
	// Name identifies the transport to other ranks and in errors.
	Name() string
	// Listen opens one rank's endpoint. The context bounds this call only.
	Listen(ctx context.Context, cfg Config) (Endpoint, error)
}

// Config is what a rank knows when it opens an endpoint.
type Config struct {
	// Host is the local address to listen on. It is a loopback address when the job is confined to one host,
	// and unspecified for all interfaces.
	Host netip.Addr
	// Port is the port to listen on, or 0 for any. If Listen fails because it is in use, another may be tried.
	Port uint16
	// Rank is this one's number, and Size that of the job. Per-link buffers should shrink as that grows.
	Rank, Size int
	// Key is a secret that the job's ranks share, for what a transport does before or beneath its links.
	// TLS says that the job wants its network traffic encrypted.
	Key []byte
	TLS bool
	// OpenRelay is for a transport that must connect ranks which cannot reach each other. One transport may call it,
	// during Listen. It is nil in a job with no bootstrap service.
	OpenRelay func(context.Context) (Relay, error)
}

// A Relay connects ranks through the bootstrap service.
type Relay interface {
	// Dial returns a connection to a rank, once that has accepted it.
	Dial(ctx context.Context, rank int) (net.Conn, error)
	// Accept waits for a connection. Once the relay is closed it returns net.ErrClosed.
	Accept() (net.Conn, error)
	// Close stops accepting. Connections already made stay open.
	Close() error
}

// An Endpoint makes the links of one rank. It must be safe for concurrent use.
type Endpoint interface {
	// Addr returns what another endpoint of this transport passes to Dial. It should be under 256 bytes.
	// If it is an IP address and port, alone or before a slash, peers get the advertised host and port in their place.
	Addr() string
	// Dial connects to another endpoint. If that one is closed or out of reach, Dial should fail quickly,
	// so that the next transport can be tried. The context bounds this call only.
	Dial(ctx context.Context, addr string) (Link, error)
	// Accept waits for the next incoming link, and must not wait for the dialer to send anything.
	// Once the endpoint is closed it returns an error that wraps net.ErrClosed; after any other it is called again.
	Accept() (Link, error)
	// Close stops listening. Links already made stay open.
	Close() error
}

// A Link is a reliable, ordered byte pipe to one peer. Only Close may block.
// Its methods are called by one goroutine at a time, and not after Close.
//
// When the peer has closed its end or died, Peek and Read return what had arrived and then an error
// (io.EOF after an orderly close), and Write soon returns an error.
type Link interface {
	// Write takes as much as fits now of head followed by body, and returns how many bytes that was.
	// It keeps neither slice, and the bytes reach the peer without further calls.
	Write(head, body []byte) (int, error)
	// Peek lends the next received bytes, or none if none have arrived. They are valid until the next call on
	// the link other than Write. want is a hint of how many the caller could use; fewer or more may be returned.
	Peek(want int) ([]byte, error)
	// Discard consumes the first n of the bytes that Peek returned.
	Discard(n int)
	// Read moves received bytes into p and returns how many, or 0 if none have arrived.
	Read(p []byte) (int, error)
	// Watch arranges for w's next Wait to return when Peek would give bytes or an error or, if write is set,
	// when Write would take bytes or fail. That may be the case already. Waking w needlessly is allowed.
	Watch(w *Waiter, write bool)
	// Pumped reports whether goroutines move the link's bytes to and from the network. A rank then sleeps instead of
	// polling it, which could keep them from running. The answer must not change.
	Pumped() bool
	// Close releases the link. It first waits, until ctx ends, for written bytes that would otherwise be lost.
	Close(ctx context.Context) error
}
