package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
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
	if n.rank.hostsService() || n.failedOver.Load() {
		// The program may exit once it has its error, so a service in this process must first have told the others.
		timed.Wait(n.failureHeard, echoWithin)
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

// follow starts to pass the job's events to the engine.
func (n *serviceNetwork) follow(e *engine.Engine) {
	ctx, cancel := context.WithCancel(context.Background())
	n.stopFollowing = cancel
	go n.followServices(ctx, e)
}

// followServices reads from one service after another, until ctx ends, the rank has left or the job has failed.
func (n *serviceNetwork) followServices(ctx context.Context, e *engine.Engine) {
	defer close(n.followed)
	failed := false
	onFailure := sync.OnceFunc(func() { failed = true; close(n.failureHeard) })
	defer onFailure()
	for host := control.NoRank; ; {
		err := n.forward(ctx, e, onFailure)
		if errors.Is(err, control.ErrLeft) || ctx.Err() != nil {
			return
		}
		successor, left := n.session.Successor()
		n.takingOver.Store(successor == n.number)
		n.log.Debug("no longer in touch with the bootstrap service", zap.Error(err))
		if failed {
			return
		}
		silent := n.session.Silent()
		if successor != host {
			host, err = successor, n.failOver(ctx, successor, left)
			silent = errors.Is(err, context.DeadlineExceeded)
		}
		switch {
		case err == nil:
			continue
		case ctx.Err() != nil:
		case host == n.number:
			why := fmt.Sprintf("the bootstrap service has gone, and rank %d could not take over: %v", host, err)
			e.Failed(call.Notice{Culprit: host, Class: call.GaveUp, Text: why})
		case silent:
			e.Lost(host, control.SilentFor(n.failover.ranks[host].Silence))
		default:
			n.log.Debug("cannot reach the rank that was to take over the bootstrap service", zap.Int("peer", host), zap.Error(err))
			e.Lost(host, "")
		}
		return
	}
}

// failOver resumes the session with the rank that serves the job next.
func (n *serviceNetwork) failOver(ctx context.Context, successor int, left map[int][]byte) error {
	n.failedOver.Store(true)
	n.progress.Hear()
	defer n.progress.Hear()
	conn, err := n.failover.connect(ctx, successor, left)
	if err != nil {
		return err
	}
	n.sessions.Lock()
	defer n.sessions.Unlock()
	next, err := n.session.Resume(conn, n.failover.ranks[successor].Process)
	if err == nil {
		n.session, n.earlier = next, append(n.earlier, n.session)
	}
	return err
}

// forward passes on the events of one session, and returns why they have ended.
func (n *serviceNetwork) forward(ctx context.Context, e *engine.Engine, onFailure func()) error {
	defer context.AfterFunc(ctx, n.session.HangUp)()
	for {
		event, err := n.session.Next()
		if err != nil || ctx.Err() != nil {
			return err
		}
		if event.Kind == control.Lost || event.Kind == control.Aborted {
			onFailure()
		}
		switch rank, payload := event.Rank, event.Payload; event.Kind {
		case control.Left:
			e.Left(rank)
		case control.Lost:
			e.Lost(rank, string(payload))
		case control.Aborted:
			if f, ok := decodeFailure(payload, rank); ok {
				e.Failed(f)
			}
		case control.Notified:
			if decoded, ok := decodeEvent(payload, n.size); ok {
				e.Hear(decoded)
			}
		}
	}
}
