package job

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/mesh"
	"github.com/tutti/tutti/internal/regroup"
)

// echoWithin bounds the wait for a failure to come back from a service in this process.
const echoWithin = 300 * time.Millisecond

// member tells the other ranks things through the bootstrap service.
// The job outlives the service: without it, news of a failure spreads as links close.
type member struct {
	*mesh.Mesh
	opts         Options
	session      *control.Session
	log          *zap.Logger
	followed     chan struct{}
	failureHeard chan struct{} // closed at the first from the service
	relayed      control.ID    // the job's, if its links may run through the service
	profiling    profiling
	closedRank   int // the first that has no standby, or -1

	mu      sync.Mutex
	standby *regroup.Standby // nil once a recovery has taken it
}

func (m *member) Abort(n engine.Notice) {
	if err := m.session.Abort(n.Culprit, withText([]byte{byte(n.Class)}, n.Text)); err != nil {
		m.log.Debug("could not report a failure to the bootstrap service", zap.Error(err))
	} else if m.opts.Service != nil {
		// The program may exit once it has its error, so the service must be through with telling the others.
		select {
		case <-m.failureHeard:
		case <-time.After(echoWithin):
		}
	}
}

func (m *member) Publish(n engine.News) error { return m.session.Publish(encodeNews(n)) }

func (m *member) Tell(rank int, n engine.News) error { return m.session.Tell(rank, encodeNews(n)) }

func (m *member) Leave(lastWords engine.News) {
	m.Close()
	if m.opts.Service != nil {
		_ = m.Publish(lastWords) // since no service may be left to keep them
	}
	m.session.Leave(encodeNews(lastWords))
	<-m.followed
	if standby := m.takeStandby(); standby != nil {
		standby.Close()
	}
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
	if m.relayed == (control.ID{}) {
		return nil
	}
	done := control.JobsOf(m.opts.Service).Done(m.relayed)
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

// follow passes the job's news to the engine.
func (m *member) follow(e *engine.Engine) {
	defer close(m.followed)
	heard := sync.OnceFunc(func() { close(m.failureHeard) })
	defer heard()
	for {
		event, err := m.session.Next()
		if err != nil {
			m.log.Debug("no longer in touch with the bootstrap service", zap.Error(err))
			return
		}
		if event.Kind == control.Lost || event.Kind == control.Aborted {
			heard()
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

// newsHead is how news travels. Its text follows.
type newsHead struct {
	Kind        engine.NewsKind
	Class       engine.Class
	Rank, First uint32
	Team, Seq   uint64
}

func encodeNews(n engine.News) []byte {
	head, _ := binary.Append(nil, binary.BigEndian, newsHead{n.Kind, n.Class, uint32(n.Rank), uint32(n.First), n.Team, n.Seq}) // its size is fixed
	return withText(head, n.Text)
}

func decodeNews(note []byte, ranks int) (engine.News, bool) {
	var h newsHead
	n, err := binary.Decode(note, binary.BigEndian, &h)
	news := engine.News{Kind: h.Kind, Class: h.Class, Rank: int(h.Rank), First: int(h.First), Team: h.Team, Seq: h.Seq, Text: string(note[n:])}
	return news, err == nil && h.Rank < uint32(ranks)
}

// withText keeps a note within the bootstrap service's limit.
func withText(note []byte, text string) []byte {
	return append(note, text[:min(len(text), engine.MaxText)]...)
}
