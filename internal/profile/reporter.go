package profile

import (
	"net"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/trace"
)

const (
	// A rank that is killed loses what it did since its last update. They come quickly at first, for the sake of short jobs.
	firstInterval   = 50 * time.Millisecond
	leastInterval   = 500 * time.Millisecond
	intervalPerRank = 10 * time.Millisecond
	maxInterval     = 10 * time.Second
	// flushGap is the least time between flushes, so that they do not slow a program that handles many errors.
	flushGap = 250 * time.Millisecond
	// Hurry bounds a wait for the collector, or for other ranks, that delays a program's error.
	Hurry = time.Second
)

// A Reporter profiles one rank, and keeps the collector up to date until the rank closes or the job fails.
type Reporter struct {
	engine    *engine.Engine
	conn      net.Conn
	flushes   chan chan struct{}
	lastFlush atomic.Int64 // on the engine's clock
	over      chan struct{}
	err       error // set before over is closed
}

// Report starts a Reporter. Call it before the program uses the engine. It takes over conn.
func Report(e *engine.Engine, conn net.Conn, timeline bool) *Reporter {
	r, sums := &Reporter{engine: e, conn: conn, flushes: make(chan chan struct{}), over: make(chan struct{})}, newRecorder(e.Size, timeline)
	e.Observe(sums.observe)
	e.CountPeers()
	go func() {
		defer close(r.over)
		if r.err = r.run(sums); r.err != nil {
			e.Log.Debug("no longer in touch with the collector of the profile", zap.Error(r.err))
		}
		_ = conn.Close() // all has been answered, or never will be
	}()
	return r
}

func (r *Reporter) run(sums *recorder) error {
	e := r.engine
	u := update{Rank: Rank{Rank: e.Rank, Command: os.Args, Start: e.Epoch(), State: Running}}
	u.Host, _ = os.Hostname() // an empty name will do
	longest := min(max(leastInterval, time.Duration(e.Size)*intervalPerRank), maxInterval)
	var flushed chan struct{}
	for interval := firstInterval; ; interval = min(2*interval, longest) {
		e.Inspect(func(counters []trace.PeerCounters, over bool, failure error) {
			sums.fill(&u, counters, e.Clock())
			if failure != nil {
				u.State, u.Failure = Failed, failure.Error()
			} else if over {
				u.State = Closed
			}
		})
		err := writeUpdate(r.conn, u)
		if err == nil {
			err = control.ReadFrame(r.conn, new(ack), maxFrame)
		}
		if err != nil || u.State != Running {
			return err
		}
		if flushed != nil {
			close(flushed)
			flushed = nil
		}
		select {
		case flushed = <-r.flushes:
		case <-time.After(interval):
		case <-e.World().Done():
		}
	}
}

// Flush returns once the collector has all that there is so far, or after [Hurry].
// Within flushGap of the last flush it does nothing, and reports false.
func (r *Reporter) Flush() bool {
	now := r.engine.Clock()
	if last := time.Duration(r.lastFlush.Load()); last != 0 && now-last < flushGap {
		return false
	}
	defer func() { r.lastFlush.Store(int64(r.engine.Clock())) }()
	flushed, late := make(chan struct{}), time.After(Hurry)
	for asking := r.flushes; ; asking = nil {
		select {
		case asking <- flushed:
			continue
		case <-flushed:
		case <-r.over:
		case <-late:
		}
		return true
	}
}

// Finish is for a rank whose world has stopped. It returns once the collector has everything, or else why not.
func (r *Reporter) Finish(within time.Duration) error {
	select {
	case <-r.over:
	case <-time.After(within):
		_ = r.conn.Close() // which gives the error
		<-r.over
	}
	return r.err
}
