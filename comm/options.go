package comm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

// An Option adjusts a communicator.
type Option struct {
	apply func(*settings)
}

// settings are the options before they are checked.
type settings struct {
	job.Options
	listen, advertise       string
	joinAddress, joinSecret string
	joinTLS                 secure.Mode
}

// WithTransports sets the transports, the preferred first. Each pair of ranks uses the first that connects them.
//
// By default [Init] follows TUTTI_TRANSPORT, [Join] uses shared memory and then TCP, and [Local] stays in the process.
func WithTransports(transports ...transport.Transport) Option {
	return Option{func(o *settings) { o.Transports = append([]transport.Transport{}, transports...) }}
}

// WithSilenceLimit sets how long this rank, or a link to it, may send no heartbeat before it counts as lost.
// A rank sends heartbeats however long it computes, so only a stopped process or a broken network reaches the limit.
// The default is a minute, or for [Init] TUTTI_SILENCE. Zero turns the limit off, as for a debugger.
func WithSilenceLimit(d time.Duration) Option {
	return Option{func(o *settings) { o.Silence = d }}
}

// WithStallWarning sets how long a call may wait before that is logged, with the ranks that it is waiting for.
// The default is 30 seconds, or for [Init] TUTTI_STALL. Zero turns the warning off.
func WithStallWarning(after time.Duration) Option {
	return Option{func(o *settings) { o.Stall = after }}
}

// WithListen sets where this rank listens for links: an interface's name, a CIDR block or an IP address, or a port or
// range of ports after a colon, or both, as in "eth1", "10.1.0.0/16", ":7000-7099" or "[fd00::1]:7000".
//
// By default a rank takes a free port on the address that reaches the bootstrap service, or on all interfaces if that
// listens on all. [Init] follows TUTTI_LISTEN. [Local] always uses loopback.
func WithListen(where string) Option {
	return Option{func(o *settings) { o.listen = where }}
}

// WithAdvertise sets what other ranks dial to reach this one through address translation: a host, or "host:port".
// That port must be mapped to the first port of [WithListen], the next to the second, and so on. [Init] follows TUTTI_ADVERTISE.
func WithAdvertise(address string) Option {
	return Option{func(o *settings) { o.advertise = address }}
}

// WithCompression sets whether this rank's links are compressed, both ways, unless they are in shared memory.
// It is lossless, and helps on slow networks for data with many zeros or repeats. [Init] follows TUTTI_COMPRESS.
func WithCompression(on bool) Option {
	return Option{func(o *settings) { o.Compress = on }}
}

// WithProfile writes the job's profile to a file, which tutti report shows. [Init] follows TUTTI_PROFILE.
// Only rank 0's setting counts. That rank writes the file as the job runs, and in its [Comm.Close], which then waits for the other
// ranks to close. Under tutti run --profile the launcher does that instead, and its file is the one written.
func WithProfile(path string) Option {
	return Option{func(o *settings) { o.Profile.Profile = path }}
}

// WithTimeline is [WithProfile] for a timeline of the job's calls, in the Chrome trace format. [Init] follows TUTTI_TIMELINE.
func WithTimeline(path string) Option {
	return Option{func(o *settings) { o.Profile.Timeline = path }}
}

// WithTuning chooses algorithms by a file from tutti tune or [Comm.SaveTuning]. [Init] follows TUTTI_TUNING.
// Only rank 0's setting counts, and only it reads the file. A damaged file gives [ErrInvalid] on every rank.
// A file for other numbers of ranks or hosts, or other links, is logged as a warning, and leaves the defaults in place.
func WithTuning(path string) Option {
	return Option{func(o *settings) { o.TuningPath, o.Tuning = path, nil }}
}

const (
	defaultSilence = time.Minute
	defaultStall   = 30 * time.Second
	// minSilence is well above the pauses of a scheduler or a garbage collector.
	minSilence = 500 * time.Millisecond
)

// resolveOptions applies and checks options. The transports are nil if no option sets them.
func resolveOptions(options []Option) (o job.Options, err error) {
	s := settings{Options: job.Options{Silence: defaultSilence, Stall: defaultStall, Launched: control.NoRank}}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	o = s.Options
	if o.Log == nil {
		if o.Log, err = jobenv.Env(os.Getenv).Logger("warn"); err != nil {
			return o, err
		}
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
	if s.joinAddress != "" {
		if o.Entrance, err = hostedEntrance(s.joinAddress, s.joinSecret, s.joinTLS); err != nil {
			return o, err
		}
	}
	o.Listen, err = netaddr.Parse(s.listen, s.advertise)
	return o, err
}

// optionsFromEnv returns the options that the environment sets, apart from the transports and the logger.
func optionsFromEnv(env jobenv.Env) ([]Option, error) {
	silence, silenceErr := env.Duration(jobenv.Silence, defaultSilence)
	if silence != 0 && silence < minSilence {
		silenceErr = fmt.Errorf("%s is %q; give %v or more, or 0 for never", jobenv.Silence, env(jobenv.Silence), minSilence)
	}
	stall, stallErr := env.Duration(jobenv.Stall, defaultStall)
	compress, compressErr := env.Bool(jobenv.Compress)
	var table *tuning.Table
	var tableErr error
	if text := env(jobenv.TuningText); text != "" {
		table, tableErr = tuning.Parse(env(jobenv.Tuning), []byte(text))
	}
	files := Option{func(o *settings) {
		o.TuningPath, o.Tuning = env(jobenv.Tuning), table
		o.Profile.Profile, o.Profile.Timeline, o.LauncherCollects = env(jobenv.Profile), env(jobenv.Timeline), env(jobenv.LauncherCollects) != ""
	}}
	growth, growthErr := growthFromEnv(env)
	return []Option{
		WithSilenceLimit(silence), WithStallWarning(stall), WithCompression(compress),
		WithListen(env(jobenv.Listen)), WithAdvertise(env(jobenv.Advertise)), files, growth,
	}, cmp.Or(silenceErr, stallErr, compressErr, tableErr, growthErr)
}
