// Package secure opens the connections of a job: it authenticates both ends, may encrypt what follows,
// and bounds the handshakes that unauthenticated clients can keep pending.
package secure

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/tutti/tutti/internal/net/auth"
)

// A Key is what both ends of a connection must have in common.
type Key struct {
	Secret []byte
	TLS    bool
}

// ErrTLSMismatch means that both ends hold the secret, but only one wants TLS.
var ErrTLSMismatch = errors.New("handshake: only one end uses TLS")

// The dialer's mode goes before its hello, where it is authenticated, and the acceptor's follows the handshake.
// Neither end adopts the other's, so altering one can only make the connection fail.
const (
	modePlain byte = iota
	modeTLS
)

func (k Key) mode() byte {
	if k.TLS {
		return modeTLS
	}
	return modePlain
}

func (k Key) checkMode(theirs byte) error {
	switch {
	case theirs == k.mode():
		return nil
	case k.TLS:
		return fmt.Errorf("%w: this end does and the other does not", ErrTLSMismatch)
	}
	return fmt.Errorf("%w: the other end does and this one does not", ErrTLSMismatch)
}

// Client runs the connecting side and returns the connection to use from then on. The hello travels in clear.
// Deadlines, and closing conn after an error, are the caller's job.
func Client(conn net.Conn, key Key, hello []byte) (net.Conn, error) {
	// TLS comes second because its public key would let an unauthenticated client test guesses at the secret.
	if err := auth.Dial(conn, key.Secret, append([]byte{key.mode()}, hello...)); err != nil {
		return nil, err
	}
	var theirs [1]byte
	if _, err := io.ReadFull(conn, theirs[:]); err != nil {
		return nil, fmt.Errorf("handshake: %w", err)
	}
	if err := key.checkMode(theirs[0]); err != nil {
		return nil, err
	}
	if !key.TLS {
		return conn, nil
	}
	return encrypt(conn, key.Secret, tls.Client)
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
	if _, err := conn.Write([]byte{key.mode()}); err != nil {
		return nil, nil, fmt.Errorf("handshake: %w", err)
	}
	if err := key.checkMode(hello[0]); err != nil {
		return nil, nil, err
	}
	if key.TLS {
		conn, err = encrypt(conn, key.Secret, tls.Server)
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
