// Package secure opens the connections of a job: it authenticates both ends, may encrypt what follows,
// and bounds the handshakes that unauthenticated clients can keep pending.
package secure

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/auth"
)

// A Key is what an end of a connection brings to it. Both must have the same secret.
type Key struct {
	Secret []byte
	TLS    Mode
}

// A Mode says which connections are encrypted.
type Mode uint8

// The modes.
const (
	BetweenHosts Mode = iota
	Always
	Never
)

func (m Mode) String() string { return [...]string{"between hosts", "always", "never"}[m] }

// Covers reports whether a connection is to be encrypted.
func (m Mode) Covers(remote bool) bool { return m == Always || m == BetweenHosts && remote }

// wish is 1 if this end wants TLS on a connection, which then has it whatever the other end says. So an end that wants TLS
// never speaks without, and altering a wish can only make the connection fail.
func (k Key) wish(conn net.Conn) byte {
	if k.TLS.Covers(!sys.WithinHost(conn)) {
		return 1
	}
	return 0
}

// Client runs the connecting side and returns the connection to use from then on. The hello travels in clear.
// Deadlines, and closing conn after an error, are the caller's job.
func Client(conn net.Conn, key Key, hello []byte) (net.Conn, error) {
	// TLS comes second because its public key would let an unauthenticated client test guesses at the secret.
	if err := auth.Dial(conn, key.Secret, append([]byte{key.wish(conn)}, hello...)); err != nil {
		return nil, err
	}
	var theirs [1]byte
	if _, err := io.ReadFull(conn, theirs[:]); err != nil {
		return nil, fmt.Errorf("handshake: %w", err)
	}
	if key.wish(conn)|theirs[0] == 0 {
		return conn, nil
	}
	return Encrypt(conn, key.Secret, true)
}

// Server is the listening side of [Client], and also returns the hello. The one that keyFor sees is not yet authenticated.
func Server(conn net.Conn, keyFor func(hello []byte) (Key, bool)) (net.Conn, []byte, error) {
	var key Key
	hello, err := auth.Accept(conn, func(hello []byte) (secret []byte, ok bool) {
		if len(hello) > 0 {
			key, ok = keyFor(hello[1:])
		}
		return key.Secret, ok
	})
	if err != nil {
		return nil, nil, err
	}
	if _, err := conn.Write([]byte{key.wish(conn)}); err != nil {
		return nil, nil, fmt.Errorf("handshake: %w", err)
	}
	if key.wish(conn)|hello[0] != 0 {
		conn, err = Encrypt(conn, key.Secret, false)
	}
	return conn, hello[1:], err
}

// During runs a handshake, and interrupts it by closing conn if ctx ends. The error is then ctx.Err().
// After any error conn is closed.
func During[T any](ctx context.Context, conn io.Closer, handshake func() (T, error)) (T, error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	result, err := handshake()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return result, err
}
