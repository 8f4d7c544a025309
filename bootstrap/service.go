package bootstrap

import (
	"cmp"
	"net/netip"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/secure"
)

// MaxRanks is the size of the largest job: 65,536.
const MaxRanks = control.MaxRanks

// A Service hands out IDs and serves the jobs that they name. Its methods are safe for concurrent use.
type Service struct {
	_       [0]func() // keeps == out of the API
	service *control.Service
}

// An Option adjusts a [Service].
type Option struct{ apply func(*control.ServiceConfig) }

// WithLogger makes the service log to log. By default it logs nothing.
func WithLogger(log *zap.Logger) Option {
	return Option{func(c *control.ServiceConfig) { c.Log = cmp.Or(log, c.Log) }}
}

// WithTLS makes the jobs of [Service.NewID] encrypt their TCP connections within a host too. Their IDs tell the ranks so.
func WithTLS() Option {
	return Option{func(c *control.ServiceConfig) { c.TLS = secure.Always }}
}

// WithoutTLS makes those jobs encrypt nothing, not even between hosts. It is for a network that is trusted.
func WithoutTLS() Option {
	return Option{func(c *control.ServiceConfig) { c.TLS = secure.Never }}
}

// WithRequests lets those who hold secret get IDs from the service by [RequestID].
func WithRequests(secret string) Option {
	return Option{func(c *control.ServiceConfig) { c.RequestSecret = &secret }}
}

// Listen starts a service on addr, the "host:port" that ranks will dial. Port 0 picks a free port,
// and an empty addr means a free port on loopback. With no host it listens on all interfaces, and then has no address
// for [Service.NewID].
func Listen(addr string, options ...Option) (*Service, error) {
	var config control.ServiceConfig
	for _, option := range options {
		if option.apply != nil {
			option.apply(&config)
		}
	}
	service, err := control.Listen(addr, config)
	if err != nil {
		return nil, err
	}
	return &Service{service: service}, nil
}

// Addr returns the address that the service listens on.
func (s *Service) Addr() netip.AddrPort { return s.service.Addr() }

// NewID starts a job and returns its ID. An ID serves one job, once.
func (s *Service) NewID() (ID, error) {
	id, err := s.service.NewID()
	return ID(id), err
}

// Close stops the service. It first delivers the tables and events already queued, so a program may call it as soon
// as its own rank has joined. The ranks do not take its end for the loss of a rank in its process, which may exit at once,
// and one of them takes over its work of finding failures. Relayed connections end.
//
// A stopped rank delays Close by 250 ms. One that has yet to read its table or a long backlog delays it by a second,
// or in a job of over 20 ranks by 50 ms for each, up to 30 s.
func (s *Service) Close() error { return s.service.Close() }
