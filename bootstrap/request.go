package bootstrap

import (
	"context"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
)

// unusedFor is how long a requested ID waits for its first rank.
const unusedFor = 24 * time.Hour

// WithRequests lets those who hold secret get IDs from the service by [RequestID].
func WithRequests(secret string) Option {
	return Option{func(s *Service) { s.requestSecret = &secret }}
}

// A Request says what ID is wanted from a service.
type Request struct {
	Addr   string // where the service listens, as "host:port"
	Secret string // as given to WithRequests
	// All who give the same name get the same ID, until its job has formed or failed. With none, the ID is always new.
	Name string
	TLS  bool // encrypt this job, as WithTLS does all
}

// RequestID gets an ID from a service in another process, such as tutti bootstrap. The service forgets it if no rank
// joins within a day.
func RequestID(ctx context.Context, r Request) (ID, error) {
	id, err := control.AskDesk(ctx, r.Addr, r.Secret, r.Name, r.TLS)
	return ID(id), err
}

// answer serves the connection of one request.
func (s *Service) answer(request control.Message, conn net.Conn) error {
	id, err := s.idFor(string(request.Body), request.Size != 0)
	if err != nil {
		return err
	}
	encoded, err := id.MarshalBinary()
	if err != nil {
		return err
	}
	_, err = conn.Write(append([]byte{control.Welcome}, control.Message{Kind: control.KindRequest, Body: encoded}.Encode()...))
	return err
}

func (s *Service) idFor(name string, tls bool) (control.ID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.named[name]; j != nil && !j.formed {
		return j.id, nil
	}
	j, err := s.start(control.RandomID(s.addr, s.tls || tls))
	if err != nil {
		return control.ID{}, err
	}
	j.name = name
	if name != "" {
		s.named[name] = j
	}
	j.expiry = time.AfterFunc(unusedFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if j.size == 0 {
			j.end(control.Refuse(control.NoSuchJob, control.NoRank, "no rank used the ID within a day; get a new one"))
		}
	})
	s.log.Info("job started", zap.Stringer("job", j.id), zap.String("name", name), zap.Int("jobs", s.live()))
	return j.id, nil
}
