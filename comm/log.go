package comm

import (
	"context"
	"log/slog"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// WithLogger sets where a communicator logs. It warns of stalled calls, mismatches, and failures that no call has returned.
// Lower levels say how the rank is connected. A nil logger silences it.
//
// By default warnings go to stderr. TUTTI_LOG sets another level for that, or "off".
func WithLogger(log *zap.Logger) Option {
	return Option{func(o *settings) {
		o.Log = log
		if log == nil {
			o.Log = zap.NewNop()
		}
	}}
}

// WithSlog is [WithLogger] for a logger of package log/slog.
func WithSlog(log *slog.Logger) Option {
	if log == nil {
		return WithLogger(nil)
	}
	return WithLogger(zap.New(slogCore{log.Handler()}))
}

// Idle says that the call may wait for any length of time, as a worker does for its next task.
// It is then never logged as stalled. Failures still end it.
func (c Call) Idle() Call {
	c.call.Idle = true
	return c
}

// A slogCore passes zap's entries to a handler.
type slogCore struct{ handler slog.Handler }

// slogLevel relies on both packages having info at 0, and on the levels of slog being 4 apart.
func slogLevel(level zapcore.Level) slog.Level { return slog.Level(4 * int(level)) }

func attrsOf(fields []zapcore.Field) (attrs []slog.Attr) {
	for _, field := range fields {
		encoder := zapcore.NewMapObjectEncoder()
		field.AddTo(encoder)
		if value, ok := encoder.Fields[field.Key]; ok {
			attrs = append(attrs, slog.Any(field.Key, value))
		}
	}
	return attrs
}

func (c slogCore) Enabled(level zapcore.Level) bool {
	return c.handler.Enabled(context.Background(), slogLevel(level))
}

func (c slogCore) With(fields []zapcore.Field) zapcore.Core {
	return slogCore{c.handler.WithAttrs(attrsOf(fields))}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	record := slog.NewRecord(entry.Time, slogLevel(entry.Level), entry.Message, 0)
	record.AddAttrs(attrsOf(fields)...)
	return c.handler.Handle(context.Background(), record)
}

func (slogCore) Sync() error { return nil }
