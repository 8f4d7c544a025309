package job

import (
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/trace"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/transport"
)

// Options are a rank's settings.
type Options struct {
	Transports []transport.Transport // the preferred first
	Log        *zap.Logger
	// Silence is how long a rank or link may be silent before it counts as lost, and Stall how long a call may wait
	// before that is logged. Zero is for ever.
	Silence, Stall time.Duration
	Listen         netaddr.Spec
	Compress       bool // network links
	Observers      []func(*trace.Event)
	// Only rank 0's tuning and profile count. TuningPath is read unless Tuning is set.
	Tuning           *tuning.Table
	TuningPath       string
	Profile          profile.Output
	LauncherCollects bool // the launcher collects and writes the profile, and not rank 0
	// Minority lets the survivors of a failure go on although others, which they cannot reach, may do so too.
	Minority bool
}

// readFiles reads the tuning file, and checks that the profile can be written.
func (o *Options) readFiles() (err error) {
	if o.Tuning == nil && o.TuningPath != "" {
		if o.Tuning, err = tuning.Read(o.TuningPath); err != nil {
			return err
		}
	}
	if !o.LauncherCollects {
		o.Profile, err = o.Profile.Settle()
	}
	return err
}
