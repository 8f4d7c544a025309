package jobenv

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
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
