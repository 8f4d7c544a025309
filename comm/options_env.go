package comm

import (
	"cmp"
	"fmt"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/mux"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

// optionsFromEnv returns the options that the environment sets, apart from the transports and the logger.
func optionsFromEnv(env jobenv.Env) ([]Option, error) {
	silence, silenceErr := env.Duration(jobenv.Silence, defaultSilence)
	if silence != 0 && silence < minSilence {
		silenceErr = fmt.Errorf("%s is %q; give %v or more, or 0 for never", jobenv.Silence, env(jobenv.Silence), minSilence)
	}
	stall, stallErr := env.Duration(jobenv.Stall, defaultStall)
	compress, compressErr := env.Bool(jobenv.Compress)
	files, filesErr := filesFromEnv(env)
	return []Option{
		WithSilenceLimit(silence), WithStallWarning(stall), WithCompression(compress),
		WithListen(env(jobenv.Listen)), WithAdvertise(env(jobenv.Advertise)), files,
	}, cmp.Or(silenceErr, stallErr, compressErr, filesErr)
}

func filesFromEnv(env jobenv.Env) (_ Option, err error) {
	var table *tuning.Table
	if text := env(jobenv.TuningText); text != "" {
		table, err = tuning.Parse(env(jobenv.Tuning), []byte(text))
	}
	return Option{func(o *settings) {
		o.TuningPath, o.Tuning = env(jobenv.Tuning), table
		o.Profile.Profile, o.Profile.Timeline, o.LauncherCollects = env(jobenv.Profile), env(jobenv.Timeline), env(jobenv.LauncherCollects) != ""
	}}, err
}

func transportsFromEnv(env jobenv.Env) (transports []transport.Transport, err error) {
	names, err := jobenv.ParseTransports(jobenv.Transport, env(jobenv.Transport))
	builtIn := map[string]func() transport.Transport{"shm": shm.New, "tcp": tcp.New, "mux": mux.New}
	for _, name := range names {
		transports = append(transports, builtIn[name]())
	}
	return transports, err
}
