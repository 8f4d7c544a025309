package control

import (
	"net"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A Puppet is a session that the service's tests can make misbehave.
type Puppet struct{ *Session }

// OpenPuppet is [Dial] on a connection that the caller has made.
func OpenPuppet(conn net.Conn, id ID) (Puppet, error) {
	greeted, err := greet(conn, id, Message{Kind: KindSession})
	if err != nil {
		return Puppet{}, err
	}
	return OpenUnannounced(greeted, id)
}

// OpenUnannounced is [OpenPuppet] without the handshake.
func OpenUnannounced(conn net.Conn, id ID) (Puppet, error) {
	s, err := newSession(connection{Conn: conn}, id)
	return Puppet{s}, err
}

// MoveAway makes the session seem to be in another process than the service.
func (p Puppet) MoveAway() { p.process = heartbeat.Process{1} }

// Send returns once msg is in the kernel, which may be before the service has it.
func (p Puppet) Send(msg Message) error {
	p.out.Post(msg.Encode())
	return p.flush()
}

// Hear counts as a sign of life from the service, and reports whether the connection is open.
func (p Puppet) Hear() bool {
	p.pulse.Hear()
	return !p.mux.IsClosed()
}

// AwaitSilence returns once the session has given the service up.
func (p Puppet) AwaitSilence(limit time.Duration) { p.watchService(limit) }
