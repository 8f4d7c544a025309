package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/link/mesh"
)

// echoWithin bounds the wait for a failure to come back from a service in this process.
const echoWithin = 300 * time.Millisecond

// member tells the other ranks things through the bootstrap service, or through the rank that has taken that over.
type member struct {
	*mesh.Mesh
	opts       Options
	log        *zap.Logger
	id         control.ID
	relayed    bool // its links may run through the service
	succession *succession
	profiling  profiling
	closedRank int // the first that has no standby, or -1

	followed      chan struct{}
	stopFollowing context.CancelFunc
	failureHeard  chan struct{} // closed at the first from the service
	aborted       atomic.Bool
	moved         atomic.Bool // the first service has gone

	sessions sync.RWMutex // held for writing while the session is replaced
	session  *control.Session
	earlier  []*control.Session

	mu      sync.Mutex
	standby *recovery.Standby // nil once a recovery has taken it
}

// inSession runs f on the current session. Its errors do not matter: what a service does not confirm goes to the next,
// and if there is none, the job fails.
func (m *member) inSession(f func(*control.Session) error) {
	m.sessions.RLock()
	defer m.sessions.RUnlock()
	if err := f(m.session); err != nil {
		m.log.Debug("the bootstrap service has not taken a message", zap.Error(err))
	}
}

func (m *member) Abort(n engine.Notice) {
	m.aborted.Store(true)
	m.inSession(func(s *control.Session) error { return s.Abort(n.Culprit, withText([]byte{byte(n.Class)}, n.Text)) })
	if m.opts.Service != nil || m.moved.Load() {
		// The program may exit once it has its error, so the service must be through with telling the others.
		select {
		case <-m.failureHeard:
		case <-time.After(echoWithin):
		}
	}
}

func (m *member) Publish(n engine.News) {
	m.inSession(func(s *control.Session) error { return s.Publish(encodeNews(n)) })
}

func (m *member) Tell(rank int, n engine.News) {
	m.inSession(func(s *control.Session) error { return s.Tell(rank, encodeNews(n)) })
}

func (m *member) Leave(patience context.Context, lastWords engine.News) {
	defer m.warnOfLeaving()()
	var within time.Duration
	var hosted bool
	m.inSession(func(s *control.Session) error {
		s.StartLeaving(encodeNews(lastWords))
		within, hosted = s.Patience(), s.Hosted()
		return nil
	})
	// A service must have heard, or its successor would take this rank for lost. One in a stopped rank will have no
	// successor: it finds the word when it resumes, or else the job fails.
	select {
	case <-m.followed:
	case <-time.After(within):
		if (!hosted || m.moved.Load()) && !m.aborted.Load() {
			select {
			case <-m.followed:
			case <-m.failureHeard:
			case <-patience.Done():
			}
		}
	}
	m.stopFollowing()
	<-m.followed
	for _, s := range append(m.earlier, m.session) {
		_ = s.Close() // a silent service may resume
	}
	m.succession.close(patience)
	if standby := m.takeStandby(); standby != nil {
		standby.Close()
	}
}

// warnOfLeaving logs a Leave that has stalled, unless stop is called first.
func (m *member) warnOfLeaving() (stop func() bool) {
	if m.opts.Stall == 0 {
		return func() bool { return false }
	}
	return time.AfterFunc(max(m.opts.Stall, time.Second), func() {
		if late := m.succession.late.Load(); late != control.NoRank {
			m.log.Warn("Close is waiting for a rank, to pass on the bootstrap service", zap.Int64("waitingFor", late))
		} else {
			m.log.Warn("Close is waiting for the bootstrap service to answer")
		}
	}).Stop
}

// afterClose keeps the service until the profile, which comes through it, is whole.
func (m *member) afterClose(patience context.Context) error {
	return errors.Join(m.profiling.finish(patience), m.closeService(patience))
}

// closeService stops the service that this rank hosts, if any, once no other needs it as a relay.
func (m *member) closeService(patience context.Context) error {
	if m.opts.Service == nil {
		return nil
	}
	defer func() { _ = m.opts.Service.Close() }() // nothing is lost with a listener
	if !m.relayed {
		linger(patience, m.opts.Service, m.id, len(m.succession.ranks))
		return nil
	}
	done := control.JobsOf(m.opts.Service).Done(m.id)
	select {
	case <-done:
	case <-patience.Done():
	}
	select {
	case <-done:
		return nil
	default:
		return fmt.Errorf("%w while other ranks were running, and may have needed this one's relay", patience.Err())
	}
}
