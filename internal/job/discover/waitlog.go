package discover

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/job"
)

// A waitLog logs that a rank is looking for the service. Once it has found it, package job logs which ranks are missing.
type waitLog struct {
	mu      sync.Mutex
	lastErr error
	when    time.Time
	joining atomic.Bool
	stop    func()
}

func startWaitLog(log *zap.Logger, v method) *waitLog {
	awaited, _ := v.describe()
	w := new(waitLog)
	w.stop = job.Remind(func(context.Context) { w.warn(log, awaited) })
	return w
}

func (w *waitLog) tried(lastErr error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastErr, w.when = lastErr, time.Now()
}

func (w *waitLog) warn(log *zap.Logger, awaited string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.when) < job.FirstWarning {
		log.Warn("waiting for "+awaited, zap.NamedError("cause", w.lastErr))
	} else if !w.joining.Load() {
		log.Warn("waiting for the bootstrap service to answer, or for other ranks to join")
	}
}
