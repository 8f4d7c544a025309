package rendezvous

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	firstWarning    = 5 * time.Second
	warningInterval = 30 * time.Second
)

// A waitLog says what a rank is waiting for: the service if it has just been looked for in vain, or else the other ranks.
type waitLog struct {
	mu      sync.Mutex
	absence error
	when    time.Time
	stop    func()
}

func startWaitLog(log *zap.Logger, v venue) *waitLog {
	ctx, cancel := context.WithCancel(context.Background())
	awaited, _ := v.describe()
	var running sync.WaitGroup
	w := &waitLog{stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for pause := firstWarning; sleep(ctx, pause); pause = warningInterval {
			w.warn(log, awaited)
		}
	})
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
	if time.Since(w.when) < firstWarning {
		log.Warn("waiting for "+awaited, zap.NamedError("cause", w.absence))
	} else {
		log.Warn("waiting for the bootstrap service to answer, or for other ranks to join")
	}
}
