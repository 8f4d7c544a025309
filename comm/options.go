package comm

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/job"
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

// WithLogger sets where a communicator logs long stalls, at the level warn, and below that how it is connected.
// By default it logs nothing, except that [Init] follows TUTTI_LOG, which tutti run sets.
func WithLogger(log *zap.Logger) Option {
	return Option{func(o *job.Options) { o.Log = log }}
}

// WithSilenceLimit sets how long this rank, or a link to it, may give no sign of life before it counts as lost.
// A rank gives such signs however long it computes, so only a stopped process or a broken network reaches the limit.
// The default is a minute, or for [Init] TUTTI_SILENCE. Zero turns the limit off, as for a debugger.
func WithSilenceLimit(d time.Duration) Option {
	return Option{func(o *job.Options) { o.Silence = d }}
}

// WithStallWarning sets how long a call may wait before that is logged, with the ranks that it is waiting for.
// The default is 30 seconds, or for [Init] TUTTI_STALL. Zero turns the warning off.
func WithStallWarning(after time.Duration) Option {
	return Option{func(o *job.Options) { o.Stall = after }}
}

// minSilence is well above the pauses of a scheduler or a garbage collector.
const minSilence = 500 * time.Millisecond

// settle applies options. The transports are nil if none of them sets any.
func settle(options []Option) (job.Options, error) {
	o := job.Options{Silence: time.Minute, Stall: 30 * time.Second}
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
	if o.Silence != 0 && o.Silence < minSilence {
		return o, fmt.Errorf("the silence limit is %v; give %v or more, or 0 for none", o.Silence, minSilence)
	}
	if o.Stall < 0 {
		return o, fmt.Errorf("the time before a stall warning is %v; give more than 0, or 0 for none", o.Stall)
	}
	return o, nil
}

func defaultTransports() []transport.Transport { return []transport.Transport{shm.New(), tcp.New()} }
