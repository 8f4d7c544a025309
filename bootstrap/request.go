package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.uber.org/zap"
)

const (
	// deskJob is the number of the ID under which a service takes requests. It is a shared one: see sharedMark.
	deskJob = 0x6465736b<<32 | sharedMark
	// unusedFor is how long a requested ID waits for its first rank.
	unusedFor = 24 * time.Hour
)

// WithRequests lets those who hold secret get IDs from the service by [RequestID].
func WithRequests(secret string) Option {
	return func(s *Service) { s.requestSecret = &secret }
}

// deskID always has TLS, since the answers hold secrets.
func deskID(addr, secret string) (ID, error) {
	id, err := SharedID(addr, secret, true)
	id.job = deskJob
	return id, err
}

// A Request says what ID is wanted from a service.
type Request struct {
	Addr   string // where the service listens, as "host:port"
	Secret string // as given to [WithRequests]
	// All who give the same name get the same ID, until its job has formed or failed. With none, the ID is always new.
	Name string
	TLS  bool // as [WithTLS] does for all jobs
}

// RequestID gets an ID from a service in another process, such as tutti bootstrap. The service forgets it if no rank
// joins within a day. While the service is not there, the error wraps a [Refusal] whose reason is [Unavailable].
func RequestID(ctx context.Context, r Request) (ID, error) {
	desk, err := deskID(r.Addr, r.Secret)
	if err != nil {
		return ID{}, err
	}
	if len(r.Name) > maxNote {
		return ID{}, fmt.Errorf("bootstrap: a job's name of %d bytes is over the limit of %d", len(r.Name), maxNote)
	}
	request := message{kind: kindRequest, body: []byte(r.Name)}
	if r.TLS {
		request.size = 1
	}
	c, err := connect(ctx, desk, request)
	if err != nil {
		return ID{}, err
	}
	defer func() { _ = c.Close() }()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var id ID
	reply, err := readMessage(c, maxNote)
	if err == nil {
		err = id.UnmarshalBinary(reply.body)
	}
	if err != nil {
		return ID{}, fmt.Errorf("bootstrap: service at %s gave no ID: %w", r.Addr, errors.Join(ctx.Err(), err))
	}
	if id.addr, id.name = desk.addr, desk.name; len(id.name) > maxHost {
		id.addr, id.name = addrPort(c.RemoteAddr()), "" // so that it can be passed on
	}
	return id, nil
}

// answer serves the connection of one request.
func (s *Service) answer(request message, conn net.Conn) error {
	id, err := s.idFor(string(request.body), request.size != 0)
	if err != nil {
		return err
	}
	encoded, err := id.MarshalBinary()
	if err != nil {
		return err
	}
	_, err = conn.Write(append([]byte{welcome}, message{kind: kindRequest, body: encoded}.encode()...))
	return err
}

func (s *Service) idFor(name string, tls bool) (ID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.named[name]; j != nil && !j.formed {
		return j.id, nil
	}
	j, err := s.start(randomID(s.addr, s.tls || tls))
	if err != nil {
		return ID{}, err
	}
	if j.name = name; name != "" {
		s.named[name] = j
	}
	j.expiry = time.AfterFunc(unusedFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if j.size == 0 {
			j.end(&Refusal{NoSuchJob, noRank, "no rank used the ID within a day; get a new one"})
		}
	})
	s.log.Info("job started", zap.Stringer("job", j.id), zap.String("name", name), zap.Int("jobs", s.live()))
	return j.id, nil
}
