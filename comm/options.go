package comm

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/jobenv"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

// An Option adjusts a communicator.
type Option struct {
	apply func(*job.Options)
}

// WithTransports sets the transports, the preferred first. Each pair of ranks uses the first that connects them.
//
// By default [Init] follows TUTTI_TRANSPORT, [Join] uses shared memory and then TCP, and [Local] stays in the process.
func WithTransports(transports ...transport.Transport) Option {
	return Option{func(o *job.Options) { o.Transports = append([]transport.Transport{}, transports...) }}
}

// WithLogger sets where a communicator logs how it is connected. By default it logs nothing.
func WithLogger(log *zap.Logger) Option {
	return Option{func(o *job.Options) { o.Log = log }}
}

// settle applies options. The transports are nil if none of them sets any.
func settle(options []Option) (job.Options, error) {
	var o job.Options
	for _, option := range options {
		if option.apply != nil {
			option.apply(&o)
		}
	}
	if o.Log == nil {
		o.Log = zap.NewNop()
	}
	if o.Transports != nil && (len(o.Transports) == 0 || slices.Contains(o.Transports, nil)) {
		return o, errors.New("WithTransports needs at least one transport, and none may be nil")
	}
	return o, nil
}

func defaultTransports() []transport.Transport { return []transport.Transport{shm.New(), tcp.New()} }

func transportsFromEnv() ([]transport.Transport, error) {
	switch name := os.Getenv(jobenv.Transport); name {
	case "", "auto":
		return defaultTransports(), nil
	case "shm":
		return []transport.Transport{shm.New()}, nil
	case "tcp":
		return []transport.Transport{tcp.New()}, nil
	default:
		return nil, fmt.Errorf("%s is %q; set it to one of %v", jobenv.Transport, name, jobenv.Transports())
	}
}
