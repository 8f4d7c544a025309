package job

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/mesh"
	"github.com/tutti/tutti/transport"
)

// Join returns one rank of the job that id names, once all have joined.
func Join(ctx context.Context, id bootstrap.ID, rank, size int, opts Options) (*engine.Engine, error) {
	session, err := bootstrap.Dial(ctx, id)
	if err != nil {
		return nil, err
	}
	log := opts.Log.With(zap.Int("rank", rank))
	m, err := mesh.Listen(ctx, opts.Transports, transport.Config{Host: session.LocalAddr(), Rank: rank, Ranks: size}, log)
	if err != nil {
		_ = session.Close()
		return nil, err
	}
	network := &member{Mesh: m, session: session, log: log, followed: make(chan struct{})}
	cards, err := network.exchangeCards(ctx, rank, size)
	if err != nil {
		m.Close()
		_ = session.Close()
		return nil, err
	}
	e := engine.New(engine.Config{
		Rank: rank, Size: size, Places: placesOf(cards), Crowded: crowded(cards, rank), Network: network, Log: log,
	})
	serve(m, e, session.Key(), cards)
	go network.follow(e)
	log.Debug("joined", zap.Int("size", size), zap.Strings("transports", names(m.Addresses())), zap.Bool("crowded", e.Crowded))
	return e, nil
}

// member tells the other ranks things through the bootstrap service.
// The job outlives the service: without it, news of a failure spreads as links close.
type member struct {
	*mesh.Mesh
	session  *bootstrap.Session
	log      *zap.Logger
	followed chan struct{}
}

func (m *member) exchangeCards(ctx context.Context, rank, size int) ([]card, error) {
	own, err := json.Marshal(newCard(m.Addresses()))
	if err != nil {
		return nil, err
	}
	table, err := m.session.Join(ctx, rank, size, own, 0)
	if err != nil {
		return nil, err
	}
	cards := make([]card, size)
	for peer := range cards {
		if err := json.Unmarshal(table[peer], &cards[peer]); err != nil {
			return nil, fmt.Errorf("%w: rank %d's entry in the rank table is unreadable; run the same version of tutti on every rank",
				engine.ErrMismatch, peer)
		}
	}
	return cards, checkReach(cards, rank)
}

func (m *member) Abort(n engine.Notice) {
	if err := m.session.Abort(n.Culprit, withText([]byte{byte(n.Class)}, n.Text)); err != nil {
		m.log.Debug("could not report a failure to the bootstrap service", zap.Error(err))
	}
}

// newsHead is how news travels. Its text follows.
type newsHead struct {
	Kind        engine.NewsKind
	Class       engine.Class
	Rank, First uint32
	Team, Seq   uint64
}

func (m *member) Publish(n engine.News) error {
	head, err := binary.Append(nil, binary.BigEndian, newsHead{n.Kind, n.Class, uint32(n.Rank), uint32(n.First), n.Team, n.Seq})
	if err != nil {
		return err
	}
	return m.session.Publish(withText(head, n.Text))
}

func hear(e *engine.Engine, note []byte) {
	var h newsHead
	if n, err := binary.Decode(note, binary.BigEndian, &h); err == nil && h.Rank < uint32(e.Size) {
		e.Hear(engine.News{Kind: h.Kind, Class: h.Class, Rank: int(h.Rank), First: int(h.First), Team: h.Team, Seq: h.Seq, Text: string(note[n:])})
	}
}

// withText keeps a note within the bootstrap service's limit.
func withText(note []byte, text string) []byte {
	return append(note, text[:min(len(text), engine.MaxText)]...)
}

func (m *member) Leave() {
	m.Close()
	_ = m.session.Close()
	<-m.followed
}

// follow passes the job's news to the engine.
func (m *member) follow(e *engine.Engine) {
	defer close(m.followed)
	for {
		event, err := m.session.Next()
		if err != nil {
			m.log.Debug("no longer in touch with the bootstrap service", zap.Error(err))
			return
		}
		switch rank, note := event.Rank, event.Note; {
		case rank < 0 || rank >= e.Size:
		case event.Kind == bootstrap.Left:
			e.Left(rank)
		case event.Kind == bootstrap.Lost:
			e.Lost(rank)
		case event.Kind == bootstrap.Aborted && len(note) >= 1:
			e.Failed(engine.Notice{Culprit: rank, Class: engine.Class(note[0]), Text: string(note[1:])})
		case event.Kind == bootstrap.Noted:
			hear(e, note)
		}
	}
}
