package heartbeat

import (
	"context"
	"errors"
	"time"
)

// ErrLimit is the [context.Cause] of a context from [Listener.WithLimit] whose limit has passed.
var ErrLimit = errors.New("the time limit has passed")

// WithLimit is [context.WithTimeout], but counts time as [Listener.AwaitSilence] does. A limit of zero is none.
func (l *Listener) WithLimit(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		if l.AwaitSilence(limit, ctx.Done()) {
			cancel(ErrLimit)
		}
	}()
	return limited{ctx}, func() { cancel(nil) }
}

type limited struct{ context.Context }

func (l limited) Err() error {
	if errors.Is(context.Cause(l.Context), ErrLimit) {
		return context.DeadlineExceeded
	}
	return l.Context.Err()
}
