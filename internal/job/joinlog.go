package job

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
)

// A rank that waits to join logs that after FirstWarning, and then at each WarningInterval.
const (
	FirstWarning    = 5 * time.Second
	WarningInterval = 30 * time.Second
)

// Remind calls warn at those times, until stop is called.
func Remind(warn func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for pause := FirstWarning; ; pause = WarningInterval {
			select {
			case <-time.After(pause):
				warn(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); running.Wait() }
}

// A joinLog logs what a joining rank is waiting for.
type joinLog struct {
	session atomic.Pointer[control.Session] // set once the rank has asked to join
}

func (l *joinLog) warn(ctx context.Context, log *zap.Logger) {
	var absent string
	if session := l.session.Load(); session != nil {
		absent = session.Absent(ctx)
	}
	if absent != "" {
		log.Warn("waiting for other ranks to join", zap.String("absent", absent))
	} else if ctx.Err() == nil {
		log.Warn("waiting for the bootstrap service to answer")
	}
}
