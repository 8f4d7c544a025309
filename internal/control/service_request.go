package control

import (
	"net"
	"time"

	"go.uber.org/zap"
)

// unusedFor is how long a requested ID waits for its first rank.
const unusedFor = 24 * time.Hour

// serveRequest serves the connection of one [RequestID].
func (s *Service) serveRequest(request message, conn net.Conn) error {
	id, err := s.idFor(string(request.Body), request.TLS)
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
func (s *Service) idFor(name string, tls bool) (ID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.named[name]; j != nil && !j.formed {
		return j.id, nil
	}
	j, err := s.start(RandomID(s.addr, s.tls || tls))
	if err != nil {
		return ID{}, err
	}
	j.name = name
	if name != "" {
		s.named[name] = j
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
