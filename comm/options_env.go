package comm

import (
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tutti/tutti/internal/jobenv"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

// optionsFromEnv returns the options that the environment sets, apart from the transports.
func optionsFromEnv() (options []Option, err error) {
	for _, v := range []struct {
		name   string
		option func(time.Duration) Option
	}{{jobenv.Silence, WithSilenceLimit}, {jobenv.Stall, WithStallWarning}} {
		if text := os.Getenv(v.name); text != "" {
			d, err := time.ParseDuration(text)
			if err != nil {
				return nil, fmt.Errorf("%s is %q; give a time with its unit, such as 90s or 5m, or 0 for never", v.name, text)
			}
			options = append(options, v.option(d))
		}
	}
	if text := os.Getenv(jobenv.Log); text != "" && text != "off" {
		level, err := zapcore.ParseLevel(text)
		if err != nil {
			return nil, fmt.Errorf("%s is %q; set it to debug, info, warn or off", jobenv.Log, text)
		}
		encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
		options = append(options, WithLogger(zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)).Named("tutti")))
	}
	return options, nil
}

func transportsFromEnv() (transports []transport.Transport, err error) {
	names, err := jobenv.ParseTransports(jobenv.Transport, os.Getenv(jobenv.Transport))
	for _, name := range names {
		switch name {
		case "shm":
			transports = append(transports, shm.New())
		case "tcp":
			transports = append(transports, tcp.New())
		}
	}
	return transports, err
}
