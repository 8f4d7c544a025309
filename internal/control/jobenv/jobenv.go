// Package jobenv names the environment variables through which a launcher describes a job to its ranks.
package jobenv

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tutti/tutti/internal/net/secure"
)

// The variables that the launcher sets for every rank.
const (
	Rank      = "TUTTI_RANK"
	Size      = "TUTTI_SIZE"
	LocalRank = "TUTTI_LOCAL_RANK" // the rank's position among those on its host
	ID        = "TUTTI_ID"         // the job's bootstrap ID, as text
	Transport = "TUTTI_TRANSPORT"  // as for builtin.ParseTransports
	Claims    = "TUTTI_CLAIMS"     // which inherited variables are spoken for; see package discover
)

// The variables that stand in for ID under another launcher, or none.
const (
	Addr    = "TUTTI_ADDR"    // host:port, where rank 0 is to listen
	IDFile  = "TUTTI_ID_FILE" // a path on a shared disk, where rank 0 is to write the ID
	Service = "TUTTI_SERVICE" // host:port of a running tutti bootstrap
	Job     = "TUTTI_JOB"     // tells the job from others that start at the same time
	Secret  = "TUTTI_SECRET"  // for Addr and Service
	TLS     = "TUTTI_TLS"     // a boolean, which overrides what an ID says
	Wait    = "TUTTI_WAIT"    // a duration: how long the ranks may take to find each other
)

// DefaultWait is what [Wait] is if it is not set. It allows for a scheduler that starts ranks far apart.
const DefaultWait = 10 * time.Minute

// The variables of a job that grows.
const (
	Join     = "TUTTI_JOIN"      // a boolean: this process is to join a running job
	JoinAddr = "TUTTI_JOIN_ADDR" // as for comm.WithJoinAddress, with Secret
	MinRanks = "TUTTI_MIN_RANKS" // the default of comm.Elastic's MinRanks
)

// The variables that set a rank's defaults.
const (
	Listen    = "TUTTI_LISTEN"    // as for comm.WithListen
	Advertise = "TUTTI_ADVERTISE" // as for comm.WithAdvertise
	Compress  = "TUTTI_COMPRESS"  // a boolean, as for comm.WithCompression
	Silence   = "TUTTI_SILENCE"   // a duration, as for comm.WithSilenceLimit
	Stall     = "TUTTI_STALL"     // a duration, as for comm.WithStallWarning
	Log       = "TUTTI_LOG"       // the least level to log on stderr, or "off"; the launcher's default is "warn"
)

// The variables about files, of which only rank 0's count.
const (
	Profile  = "TUTTI_PROFILE"  // as for comm.WithProfile
	Timeline = "TUTTI_TIMELINE" // as for comm.WithTimeline
	Tuning   = "TUTTI_TUNING"   // as for comm.WithTuning
	// The launcher sets these, since the files are on its host.
	LauncherCollects = "TUTTI_LAUNCHER_COLLECTS" // not empty if it writes the profile
	TuningText       = "TUTTI_TUNING_TEXT"       // stands in for the file
)

// The variables of package gpu.
const (
	GPU         = "TUTTI_GPU"      // auto, or a path as for gpu.WithPath
	CUDALibrary = "TUTTI_CUDA_LIB" // in place of libcuda.so.1
	NCCLLibrary = "TUTTI_NCCL_LIB" // in place of libnccl.so.2
)

// Env looks up an environment variable, as os.Getenv does.
type Env func(name string) string

// Bool returns a variable's truth, which is false if it is not set.
func (env Env) Bool(name string) (bool, error) {
	if env(name) == "" {
		return false, nil
	}
	value, err := strconv.ParseBool(env(name))
	if err != nil {
		return false, fmt.Errorf("%s is %q; set it to 1 or 0", name, env(name))
	}
	return value, nil
}

// TLS returns which connections the user wants encrypted.
func (env Env) TLS() (secure.Mode, error) {
	switch on, err := env.Bool(TLS); {
	case err != nil || env(TLS) == "":
		return secure.BetweenHosts, err
	case on:
		return secure.Always, nil
	}
	return secure.Never, nil
}

// Duration returns a variable's time, or unset.
func (env Env) Duration(name string, unset time.Duration) (time.Duration, error) {
	if env(name) == "" {
		return unset, nil
	}
	d, err := time.ParseDuration(env(name))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%s is %q; give a time with its unit, such as 90s or 5m, or 0 for never", name, env(name))
	}
	return d, nil
}

// Logger returns one that writes to stderr from the level that Log gives, or else unset. At "off" it writes nothing.
func (env Env) Logger(unset string) (*zap.Logger, error) {
	text := cmp.Or(env(Log), unset)
	if text == "off" {
		return zap.NewNop(), nil
	}
	level, err := zapcore.ParseLevel(text)
	if err != nil {
		return nil, fmt.Errorf("%s is %q; set it to debug, info, warn or off", Log, text)
	}
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)).Named("tutti"), nil
}
