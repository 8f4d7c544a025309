// Package auth is the handshake that opens every connection of a job: each side proves that it holds the key.
//
//	dialer:   opening    magic, version, hello length, padded hello, nonce
//	acceptor: challenge  magic, version, status, nonce
//	dialer:   proof      HMAC-SHA256(key, "dial", opening, challenge)
//	acceptor: verdict    status, HMAC-SHA256(key, "accept", opening, challenge)
//
// The dialer proves itself first, so an unauthenticated client gets nothing to test guessed keys against.
// Every message has a fixed size. Deadlines are the caller's job.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxHello is the length of the longest hello.
const MaxHello = 64

const (
	magic   = "tutti"
	version = 7

	// The opening and the challenge keep their layout in every version, so that a mismatch can be named.
	versionAt     = len(magic)
	helloLenAt    = versionAt + 1 // in the opening
	helloAt       = helloLenAt + 1
	statusAt      = versionAt + 1 // in the challenge
	nonceSize     = 32
	openingSize   = helloAt + MaxHello + nonceSize
	challengeSize = statusAt + 1 + nonceSize

	refused  = 0
	accepted = 1

	dialRole   = "dial"
	acceptRole = "accept"
)

var (
	// ErrUnknownHello means that the acceptor has no key for the hello.
	ErrUnknownHello = errors.New("handshake: the listener does not know this job")
	// ErrWrongKey means that the two sides hold different keys.
	ErrWrongKey = errors.New("handshake: wrong secret")
	// ErrForeign means that the peer is some other program.
	ErrForeign = errors.New("handshake: the peer does not speak tutti's protocol")
)

// Dial runs the connecting side of the handshake. The hello tells the acceptor which key to use;
// it travels in clear, but cannot be altered.
func Dial(rw io.ReadWriter, key, hello []byte) error {
	if len(hello) > MaxHello {
		return fmt.Errorf("handshake: a hello of %d bytes is over the limit of %d", len(hello), MaxHello)
	}
	opening := newGreeting(openingSize)
	opening[helloLenAt] = byte(len(hello))
	copy(opening[helloAt:], hello)
	if err := write(rw, opening); err != nil {
		return err
	}

	challenge, err := readGreeting(rw, challengeSize)
	if err != nil {
		return err
	}
	if err := checkVersion(challenge); err != nil {
		return err
	}
	if challenge[statusAt] != accepted {
		return ErrUnknownHello
	}
	if err := write(rw, prove(key, dialRole, opening, challenge)); err != nil {
		return err
	}

	verdict := make([]byte, 1+sha256.Size)
	if err := read(rw, verdict); err != nil {
		return err
	}
	if verdict[0] != accepted || !hmac.Equal(verdict[1:], prove(key, acceptRole, opening, challenge)) {
		return ErrWrongKey
	}
	return nil
}

// Accept runs the listening side of the handshake and returns the dialer's hello.
// The hello that keyFor sees is not yet authenticated.
func Accept(rw io.ReadWriter, keyFor func(hello []byte) (key []byte, ok bool)) (hello []byte, err error) {
	opening, err := readGreeting(rw, openingSize)
	if err != nil {
		return nil, err
	}
	challenge := newGreeting(challengeSize)
	if err := checkVersion(opening); err != nil {
		return nil, refuse(rw, challenge, err)
	}
	if opening[helloLenAt] > MaxHello {
		return nil, ErrForeign
	}
	hello = append(hello, opening[helloAt:][:opening[helloLenAt]]...)
	key, ok := keyFor(hello)
	if !ok {
		return nil, refuse(rw, challenge, ErrUnknownHello)
	}
	challenge[statusAt] = accepted
	if err := write(rw, challenge); err != nil {
		return nil, err
	}

	proof := make([]byte, sha256.Size)
	if err := read(rw, proof); err != nil {
		return nil, err
	}
	if !hmac.Equal(proof, prove(key, dialRole, opening, challenge)) {
		return nil, refuse(rw, []byte{refused, sha256.Size: 0}, ErrWrongKey)
	}
	if err := write(rw, append([]byte{accepted}, prove(key, acceptRole, opening, challenge)...)); err != nil {
		return nil, err
	}
	return hello, nil
}

// newGreeting returns an opening or a challenge with its magic, version and nonce filled in.
func newGreeting(size int) []byte {
	greeting := make([]byte, size)
	copy(greeting, magic)
	greeting[versionAt] = version
	rand.Read(greeting[size-nonceSize:])
	return greeting
}

// readGreeting checks the magic first, so that short junk is refused without waiting for more.
func readGreeting(r io.Reader, size int) ([]byte, error) {
	greeting := make([]byte, size)
	if err := read(r, greeting[:len(magic)]); err != nil {
		return nil, err
	}
	if string(greeting[:len(magic)]) != magic {
		return nil, ErrForeign
	}
	return greeting, read(r, greeting[len(magic):])
}

func checkVersion(greeting []byte) error {
	if theirs := greeting[versionAt]; theirs != version {
		return fmt.Errorf("handshake: the peer speaks protocol version %d and this side version %d; "+
			"build the launcher and every rank with the same release of tutti", theirs, version)
	}
	return nil
}

func prove(key []byte, role string, opening, challenge []byte) []byte {
	return Derive(key, role, slices.Concat(opening, challenge))
}

// refuse sends a refusal and returns reason, which matters more than an error of the write.
func refuse(w io.Writer, refusal []byte, reason error) error {
	_, _ = w.Write(refusal)
	return reason
}

func read(r io.Reader, p []byte) error {
	if _, err := io.ReadFull(r, p); err != nil {
		return fmt.Errorf("handshake: %w", err)
	}
	return nil
}

func write(w io.Writer, p []byte) error {
	if _, err := w.Write(p); err != nil {
		return fmt.Errorf("handshake: %w", err)
	}
	return nil
}

// Derive returns a key for one purpose and optional data. The key reveals nothing about the secret.
func Derive(secret []byte, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(purpose))
	mac.Write(data)
	return mac.Sum(nil)
}
