package job

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
)

// follow starts to pass the job's events to sink.
func (n *serviceNetwork) follow(sink eventSink) {
	ctx, cancel := context.WithCancel(context.Background())
	n.stopFollowing = cancel
	go n.followServices(ctx, sink)
}

// followServices reads from one service after another, until ctx ends, the rank has left or the job has failed.
func (n *serviceNetwork) followServices(ctx context.Context, sink eventSink) {
	defer close(n.followed)
	failed := false
	onFailure := sync.OnceFunc(func() { failed = true; close(n.failureHeard) })
	defer onFailure()
	for host := control.NoRank; ; {
		err := n.forward(ctx, sink, onFailure)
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
			sink.Failed(call.Notice{Culprit: host, Class: call.GaveUp, Text: why})
		case silent:
			sink.Lost(host, control.SilentFor(n.failover.ranks[host].Silence))
		default:
			n.log.Debug("cannot reach the rank that was to take over the bootstrap service", zap.Int("peer", host), zap.Error(err))
			sink.Lost(host, "")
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
	next, err := n.session.Resume(conn)
	if err == nil {
		n.session, n.earlier = next, append(n.earlier, n.session)
	}
	return err
}

// forward passes on the events of one session, and returns why they have ended.
func (n *serviceNetwork) forward(ctx context.Context, sink eventSink, onFailure func()) error {
	defer context.AfterFunc(ctx, n.session.HangUp)()
	for {
		event, err := n.session.Next()
		if err != nil || ctx.Err() != nil {
			return err
		}
		if event.Kind == control.Lost || event.Kind == control.Aborted {
			onFailure()
		}
		switch rank, payload := event.Rank, event.Payload; {
		case rank < 0 || rank >= n.size:
		case event.Kind == control.Left:
			sink.Left(rank)
		case event.Kind == control.Lost:
			sink.Lost(rank, string(payload))
		case event.Kind == control.Aborted:
			if f, ok := decodeFailure(payload, rank); ok {
				sink.Failed(f)
			}
		case event.Kind == control.Notified:
			if decoded, ok := decodeEvent(payload, n.size); ok {
				sink.Hear(decoded)
			}
		}
	}
}
