package control

import (
	"context"
	"fmt"
)

// requestJob is the job number in the handshake of a request for an ID. It is a shared one: see sharedMark.
const requestJob = 0x6465736b<<32 | sharedMark

// requestServiceID returns the ID that authenticates requests to a service. It always has TLS, since the answers hold secrets.
func requestServiceID(addr, secret string) (ID, error) {
	id, err := SharedID(addr, secret, true)
	id.job = requestJob
	return id, err
}

// RequestID gets the ID of the named job from the service at addr.
// While the service is not there, the error wraps a [Refusal] whose reason is [Unavailable].
func RequestID(ctx context.Context, addr, secret, name string, tls bool) (ID, error) {
	service, err := requestServiceID(addr, secret)
	if err != nil {
		return ID{}, err
	}
	if len(name) > MaxPayload {
		return ID{}, fmt.Errorf("bootstrap: a job's name of %d bytes is over the limit of %d", len(name), MaxPayload)
	}
	c, err := connect(ctx, service, message{Kind: kindRequest, Body: []byte(name), TLS: tls})
	if err != nil {
		return ID{}, err
	}
	defer func() { _ = c.Close() }()
	var id ID
	if err := id.UnmarshalBinary(c.welcome.Body); err != nil {
		return ID{}, fmt.Errorf("bootstrap: service at %s gave no ID: %w", addr, err)
	}
	id.addr, id.name = service.addr, service.name
	if len(id.name) > maxHost { // an ID with so long a name could not be passed on
		id.addr, id.name = addrPortOf(c.RemoteAddr()), ""
	}
	return id, nil
}
