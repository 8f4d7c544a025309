package comm

import (
	"cmp"

	"github.com/tutti/tutti/internal/jobenv"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/mux"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

// optionsFromEnv returns the options that the environment sets, apart from the transports.
func optionsFromEnv(env jobenv.Env) ([]Option, error) {
	silence, silenceErr := env.Duration(jobenv.Silence, defaultSilence)
	stall, stallErr := env.Duration(jobenv.Stall, defaultStall)
	compress, compressErr := env.Bool(jobenv.Compress)
	log, logErr := env.Logger("off")
	return []Option{
		WithSilenceLimit(silence), WithStallWarning(stall), WithCompression(compress), WithLogger(log),
		WithListen(env(jobenv.Listen)), WithAdvertise(env(jobenv.Advertise)),
	}, cmp.Or(silenceErr, stallErr, compressErr, logErr)
}

func transportsFromEnv(env jobenv.Env) (transports []transport.Transport, err error) {
	names, err := jobenv.ParseTransports(jobenv.Transport, env(jobenv.Transport))
	builtIn := map[string]func() transport.Transport{"shm": shm.New, "tcp": tcp.New, "mux": mux.New}
	for _, name := range names {
		transports = append(transports, builtIn[name]())
	}
	return transports, err
}
