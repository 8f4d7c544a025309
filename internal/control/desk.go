package control

import (
	"context"
	"errors"
	"fmt"
)

// DeskJob is the number of every [DeskID]. It is a shared one: see sharedMark.
const DeskJob = 0x6465736b<<32 | sharedMark

// DeskID returns the ID under which a service takes requests. It always has TLS, since the answers hold secrets.
func DeskID(addr, secret string) (ID, error) {
	id, err := SharedID(addr, secret, true)
	id.job = DeskJob
	return id, err
}

// RequestID gets the ID of the named job from the service at addr.
// While the service is not there, the error wraps a [Refusal] whose reason is [Unavailable].
func RequestID(ctx context.Context, addr, secret, name string, tls bool) (ID, error) {
	desk, err := DeskID(addr, secret)
	if err != nil {
		return ID{}, err
	}
	if len(name) > MaxNote {
		return ID{}, fmt.Errorf("bootstrap: a job's name of %d bytes is over the limit of %d", len(name), MaxNote)
	}
	request := Message{Kind: KindRequest, Body: []byte(name)}
	if tls {
		request.Size = 1
	}
	c, err := connect(ctx, desk, request)
	if err != nil {
		return ID{}, err
	}
	defer func() { _ = c.Close() }()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var id ID
	reply, err := ReadMessage(c, MaxNote)
	if err == nil {
		err = id.UnmarshalBinary(reply.Body)
	}
	if err != nil {
		return ID{}, fmt.Errorf("bootstrap: service at %s gave no ID: %w", addr, errors.Join(ctx.Err(), err))
	}
	id.addr, id.name = desk.addr, desk.name
	if len(id.name) > maxHost {
		id.addr, id.name = AddrPort(c.RemoteAddr()), "" // so that it can be passed on
	}
	return id, nil
}
