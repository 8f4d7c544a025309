package job

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

// echoWithin bounds the wait for a failure to come back from a service in this process.
const echoWithin = 300 * time.Millisecond

// A serviceNetwork carries one generation's control events through the bootstrap service and, once that has gone,
// through the rank that has taken it over. It owns the mesh and the sessions, and closes them in Leave.
type serviceNetwork struct {
	*mesh.Mesh
	rank         *Rank
	number, size int
	log          *zap.Logger
	failover     *failover

	stopFollowing context.CancelFunc
	followed      chan struct{} // closed when no more events are passed to the engine
	failureHeard  chan struct{} // closed when the service first reports a failure
	aborted       atomic.Bool
	failedOver    atomic.Bool        // the first service has gone
	takingOver    atomic.Bool        // this rank is the successor
	progress      heartbeat.Listener // hears each step of a failover, so that a slow one is not taken for a silent service

	sessions sync.RWMutex // held for writing while the session is replaced
	session  *control.Session
	earlier  []*control.Session
}

func newServiceNetwork(j *joiner, table rankTable) *serviceNetwork {
	n := &serviceNetwork{
		Mesh: j.mesh, rank: j.rank, number: j.number, size: j.size, log: j.log, session: j.session,
		followed: make(chan struct{}), failureHeard: make(chan struct{}),
	}
	n.failover = newFailover(j.mesh, j.number, table, n.followed)
	return n
}

// inSession runs f on the current session. An error is only logged: a message that one service has not confirmed is sent
// again to the next, and if there is no next, the job fails.
func (n *serviceNetwork) inSession(f func(*control.Session) error) {
	n.sessions.RLock()
	defer n.sessions.RUnlock()
	if err := f(n.session); err != nil {
		n.log.Debug("the bootstrap service has not taken a message", zap.Error(err))
	}
}

func (n *serviceNetwork) Abort(f call.Notice) {
	n.aborted.Store(true)
	n.inSession(func(s *control.Session) error { return s.Abort(f.Culprit, encodeFailure(f)) })
	if n.rank.service.Load() != nil || n.failedOver.Load() {
		// The program may exit once it has its error, so a service in this process must first have told the others.
		select {
		case <-n.failureHeard:
		case <-time.After(echoWithin):
		}
	}
}

func (n *serviceNetwork) Publish(event engine.ControlEvent) {
	n.inSession(func(s *control.Session) error { return s.Publish(encodeEvent(event)) })
}

func (n *serviceNetwork) Tell(rank int, event engine.ControlEvent) {
	n.inSession(func(s *control.Session) error { return s.Send(rank, encodeEvent(event)) })
}

func (n *serviceNetwork) Leave(ctx context.Context, last engine.ControlEvent) {
	if stall := n.rank.opts.Stall; stall != 0 {
		defer time.AfterFunc(max(stall, time.Second), n.warnOfStall).Stop()
	}
	var within time.Duration
	var hosted bool
	n.inSession(func(s *control.Session) error {
		s.StartLeaving(encodeEvent(last))
		within, hosted = s.ReplyTimeout(), s.Hosted()
		return nil
	})
	// Wait for the service to confirm, or its successor would take this rank for lost.
	if n.progress.AwaitSilence(within, n.followed) && n.mustBeHeard(hosted) {
		select {
		case <-n.followed:
		case <-n.failureHeard:
		case <-ctx.Done():
		}
	}
	n.stopFollowing()
	<-n.followed
	for _, s := range append(n.earlier, n.session) {
		_ = s.Close() // earlier sessions stayed open, because a silent service may resume
	}
	n.failover.close(ctx)
}

// mustBeHeard reports whether a leaving rank should go on waiting for a service that is slow to confirm.
func (n *serviceNetwork) mustBeHeard(hosted bool) bool {
	switch {
	case n.takingOver.Load():
		return true // it waits only for itself, and the others would otherwise never learn why it has left
	case n.aborted.Load():
		return false
	}
	// A service inside a stopped rank will have no successor: it reads the message when it resumes, or else the job fails.
	return !hosted || n.failedOver.Load()
}

// warnOfStall says what a Leave that has stalled is waiting for.
func (n *serviceNetwork) warnOfStall() {
	if awaited := n.failover.awaited.Load(); awaited != control.NoRank {
		n.log.Warn("Close is waiting for a rank, to pass on the bootstrap service", zap.Int64("waitingFor", awaited))
	} else {
		n.log.Warn("Close is waiting for the bootstrap service to answer")
	}
}
