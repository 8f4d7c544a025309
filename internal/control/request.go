package control

import (
	"context"
	"fmt"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/secure"
)

// requestJob is the job number in the handshake of a request for an ID. It is a shared one: see sharedMark.
const requestJob = 0x6465736b<<32 | sharedMark

// requestServiceID returns the ID that authenticates requests to a service. It always has TLS, since the answers hold secrets.
func requestServiceID(addr, secret string) (ID, error) {
	id, err := SharedID(addr, secret, secure.Always)
	id.job = requestJob
	return id, err
}

// RequestID gets the ID of the named job from the service at addr.
// While the service is not there, the error wraps a [Refusal] whose reason is [Unavailable].
func RequestID(ctx context.Context, addr, secret, name string) (ID, error) {
	service, err := requestServiceID(addr, secret)
	if err != nil {
		return ID{}, err
	}
	if len(name) > MaxPayload {
		return ID{}, fmt.Errorf("bootstrap: a job's name of %d bytes is over the limit of %d", len(name), MaxPayload)
	}
	c, err := connect(ctx, service, message{Kind: kindRequest, Body: []byte(name)})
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

// unusedFor is how long a requested ID waits for its first rank.
const unusedFor = 24 * time.Hour

// serveRequest serves the connection of one [RequestID].
func (s *Service) serveRequest(request message, conn net.Conn) error {
	id, err := s.idFor(string(request.Body))
	if err != nil {
		return err
	}
	encoded, err := id.MarshalBinary()
	if err != nil {
		return err
	}
	_, err = conn.Write(message{Kind: kindWelcome, Body: encoded}.frame())
	return err
}

// idFor returns the ID of the named job if that is still forming, and otherwise starts a job.
func (s *Service) idFor(name string) (ID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.named[name]; j != nil && !j.formed {
		return j.id, nil
	}
	j, err := s.start(RandomID(s.addr, s.tls))
	if err != nil {
		return ID{}, err
	}
	if name != "" {
		j.name, s.named[name] = name, j
	}
	j.expiry = time.AfterFunc(unusedFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if j.size == 0 {
			j.end(Refuse(NoSuchJob, NoRank, "no rank used the ID within a day; get a new one"))
		}
	})
	s.log.Info("job started", zap.Stringer("job", j.id), zap.String("name", name), zap.Int("jobs", s.live()))
	return j.id, nil
}
