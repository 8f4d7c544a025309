package bootstrap

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"unique"
)

const (
	// sharedJob is the number of every shared ID, since it travels in clear and so must not depend on the secret.
	// It reads "hand\r\n\r\n", so that a web server at the address answers, and is found out, instead of waiting.
	sharedJob = 0x68616e64_0d0a0d0a
	// sharedSalt leaves out the address, which ranks may spell differently.
	sharedSalt    = "tutti shared ID"
	stretchRounds = 100_000
)

// SharedID returns the ID that follows from an address and a secret, the same wherever it is computed, for ranks
// that have no way to receive one. One process listens on addr, a "host:port", and calls [Service.Serve].
// Ranks may spell the address differently, and a host name is looked up at each [Dial].
//
// Someone who records a handshake can test guesses at the secret, so it should be long and random.
func SharedID(addr, secret string, tls bool) (ID, error) {
	id, err := ID{job: sharedJob, tls: tls}.at(addr)
	if err != nil {
		return ID{}, err
	}
	if secret == "" {
		return ID{}, errors.New("bootstrap: the secret is empty; give every rank the same long, random one")
	}
	stretched, err := pbkdf2.Key(sha256.New, secret, []byte(sharedSalt), stretchRounds, secretSize)
	if err != nil {
		return ID{}, fmt.Errorf("bootstrap: %w", err)
	}
	id.secret = unique.Make([secretSize]byte(stretched))
	return id, nil
}

func (id ID) shared() bool { return id.job == sharedJob }
