package discover

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/job"
)

// A waitLog logs that a rank is looking for the service. Once it has found it, package job logs which ranks are missing.
type waitLog struct {
	lastTry atomic.Pointer[failedTry]
	joining atomic.Bool
	stop    func()
}

type failedTry struct {
	err  error
	when time.Time
}

func startWaitLog(log *zap.Logger, v method) *waitLog {
	awaited, _ := v.describe()
	w := new(waitLog)
	w.stop = job.Remind(func(context.Context) {
		if try := w.lastTry.Load(); try != nil && time.Since(try.when) < job.FirstWarning {
			log.Warn("waiting for "+awaited, zap.NamedError("cause", try.err))
		} else if !w.joining.Load() {
			log.Warn("waiting for the bootstrap service to answer, or for other ranks to join")
		}
	})
	return w
}
