package discover

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/job"
)

// A waitLog says that a rank is looking for the service. Once it has found that, package job says whom it waits for.
type waitLog struct {
	mu      sync.Mutex
	absence error
	when    time.Time
	joining atomic.Bool
	stop    func()
}

func startWaitLog(log *zap.Logger, v venue) *waitLog {
	awaited, _ := v.describe()
	w := new(waitLog)
	w.stop = job.Remind(func(context.Context) { w.warn(log, awaited) })
	return w
}

func (w *waitLog) tried(absence error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.absence, w.when = absence, time.Now()
}

func (w *waitLog) warn(log *zap.Logger, awaited string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.when) < job.FirstWarning {
		log.Warn("waiting for "+awaited, zap.NamedError("cause", w.absence))
	} else if !w.joining.Load() {
		log.Warn("waiting for the bootstrap service to answer, or for other ranks to join")
	}
}
