package control

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"unique"

	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	// sharedMark ends the job number of every shared ID. It reads "\r\n\r\n", so that a web server at the address
	// answers at once, which shows that it is not tutti, instead of waiting for more.
	sharedMark = 0x0d0a0d0a
	// notShared is a bit that sharedMark lacks.
	notShared = 1
	// sharedJob is the number of a shared ID with no name. It travels in clear, and so must not depend on the secret.
	sharedJob = 0x68616e64<<32 | sharedMark
	// sharedSalt leaves out the address, which ranks may spell differently.
	sharedSalt    = "tutti shared ID"
	stretchRounds = 100_000
)

// SharedID returns the ID that follows from an address and a secret, the same wherever it is computed, for ranks
// that have no way to receive one. One process listens on addr, a "host:port", and calls [Service.Serve].
// Ranks may spell the address differently, and a host name is looked up at each [Dial].
//
// Someone who records a handshake can test guesses at the secret, so it should be long and random.
func SharedID(addr, secret string, tls secure.Mode) (ID, error) {
	if secret == "" {
		return ID{}, errors.New("bootstrap: the secret is empty; give every rank the same long, random one")
	}
	stretched, err := pbkdf2.Key(sha256.New, secret, []byte(sharedSalt), stretchRounds, secretSize)
	if err != nil {
		return ID{}, fmt.Errorf("bootstrap: %w", err)
	}
	return KeyedID(addr, secure.Key{Secret: stretched, TLS: tls})
}

// KeyedID is [SharedID] for a key of 32 bytes that cannot be guessed, and so takes no time.
func KeyedID(addr string, key secure.Key) (ID, error) {
	return ID{job: sharedJob, tls: key.TLS, secret: unique.Make([secretSize]byte(key.Secret))}.at(addr)
}

// Named returns a shared ID for one of the jobs that have the same address and secret. To a rank with one name,
// the service of another is [Unavailable]. The name is not secret. An ID that is not shared is returned unchanged.
func (id ID) Named(name string) ID {
	if id.shared() && name != "" {
		const notReserved = 1 << 63 // a bit that sharedJob and requestJob lack
		sum := sha256.Sum256([]byte(name))
		id.job = uint64(binary.BigEndian.Uint32(sum[:]))<<32 | sharedMark | notReserved
		id.secret = unique.Make([secretSize]byte(auth.Derive(id.secretBytes(), "named", []byte(name))))
	}
	return id
}

// shared reports whether the ID comes from [SharedID].
func (id ID) shared() bool { return uint32(id.job) == sharedMark }

func (id ID) named() bool { return id.shared() && id.job != sharedJob && id.job != requestJob }
