// Package transport defines how bytes move between two ranks.
//
// A transport only supplies byte pipes. Authentication, encryption, message matching and flow control are done once, above it,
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
	// Name identifies the transport to other ranks and in errors. It has no other meaning: see [Traits].
	Name() string
	// Listen opens one rank's endpoint. The context bounds this call only.
	// A rank may also open an endpoint on loopback and close it at once, to learn the traits before it joins.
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
	// TLS says that the user has asked for TLS everywhere. That concerns only such traffic, since links are encrypted above the transport.
	Key []byte
	TLS bool
	// OpenRelay is for a transport that must connect ranks which cannot reach each other. One transport may call it,
	// during Listen. It is nil in a job with no bootstrap service.
	OpenRelay func(context.Context) (Relay, error)
	// Traits is where [Config.Declare] stores what it is given. It may be nil.
	Traits *Traits
}

// Traits are what a rank needs to know about a transport. The zero value describes a network transport, such as TCP.
//
// A transport states them in Listen, through [Config.Declare]. So a wrapper has the traits of what it wraps, under any
// name, as long as it passes on its Config or a copy. To state others, it declares them after the inner Listen.
type Traits struct {
	// SharedMemory says that links run through memory, and so connect only the ranks of one host. Ranks that have such a
	// transport first get the algorithms and tuning for shared memory. Its links are never compressed.
	SharedMemory bool
	// NoDescriptors says that links take no file descriptors, so that a rank need keep none in reserve.
	NoDescriptors bool
	// Multiplexed says that the ranks of a host share one port, and that an endpoint which cannot be dialed still gets its
	// links, as with package mux. If the user gives one port, a bootstrap service on the host may then take it.
	Multiplexed bool
}

// Declare states the transport's traits. Call it during Listen. The last call counts.
func (c Config) Declare(traits Traits) {
	if c.Traits != nil {
		*c.Traits = traits
	}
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
