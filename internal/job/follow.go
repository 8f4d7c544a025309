package job

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
)

// follow passes the job's news to the engine, from one service after another, until ctx ends or the rank has left.
func (m *member) follow(ctx context.Context, e *engine.Engine) {
	defer close(m.followed)
	failed := false
	onFailure := sync.OnceFunc(func() { failed = true; close(m.failureHeard) })
	defer onFailure()
	for host := control.NoRank; ; {
		err := m.hear(ctx, e, onFailure)
		if errors.Is(err, control.ErrLeft) || ctx.Err() != nil {
			return
		}
		m.log.Debug("no longer in touch with the bootstrap service", zap.Error(err))
		if failed {
			return
		}
		successor, left := m.session.Successor()
		silent := m.session.Silent()
		if successor != host {
			host, err = successor, m.moveTo(ctx, successor, left)
			silent = errors.Is(err, context.DeadlineExceeded)
		}
		switch {
		case err == nil:
			continue
		case ctx.Err() != nil:
		case host == e.Rank:
			e.Failed(engine.Notice{Culprit: host, Class: engine.GaveUp, Text: fmt.Sprintf(
				"the bootstrap service has gone, and rank %d could not take over: %v", host, err)})
		case silent:
			e.Lost(host, control.SilentFor(m.succession.ranks[host].Silence))
		default:
			m.log.Debug("cannot reach the rank that was to take over the bootstrap service", zap.Int("peer", host), zap.Error(err))
			e.Lost(host, "")
		}
		return
	}
}

// moveTo resumes the session with the rank that serves the job next.
func (m *member) moveTo(ctx context.Context, successor int, left map[int][]byte) error {
	m.moved.Store(true)
	conn, err := m.succession.connect(ctx, successor, left)
	if err != nil {
		return err
	}
	m.sessions.Lock()
	defer m.sessions.Unlock()
	next, err := m.session.Resume(conn)
	if err == nil {
		m.session, m.earlier = next, append(m.earlier, m.session)
	}
	return err
}

// hear passes on the events of one session, and returns why they have ended.
func (m *member) hear(ctx context.Context, e *engine.Engine, onFailure func()) error {
	defer context.AfterFunc(ctx, m.session.HangUp)()
	for {
		event, err := m.session.Next()
		if err != nil || ctx.Err() != nil {
			return err
		}
		if event.Kind == control.Lost || event.Kind == control.Aborted {
			onFailure()
		}
		switch rank, note := event.Rank, event.Note; {
		case rank < 0 || rank >= e.Size:
		case event.Kind == control.Left:
			e.Left(rank)
		case event.Kind == control.Lost:
			e.Lost(rank, string(note))
		case event.Kind == control.Aborted && len(note) >= 1:
			e.Failed(engine.Notice{Culprit: rank, Class: engine.Class(note[0]), Text: string(note[1:])})
		case event.Kind == control.Noted:
			if news, ok := decodeNews(note, e.Size); ok {
				e.Hear(news)
			}
		}
	}
}
