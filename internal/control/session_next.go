package control

import (
	"errors"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// ErrLeft ends the events of a rank whose leaving the service has heard.
var ErrLeft = errors.New("bootstrap: this rank has left the job")

var errBadEvent = errors.New("it sent a malformed event")

// reader is the part of a session that belongs to Join and then to Next.
type reader struct {
	sync.Mutex
	tellsRead uint64
	ended     error
}

// Next waits for the job's next event. It returns an error once the session is closed or the service is gone or silent.
// If that service was in the process of a rank other than this one's, and was not closed, that rank is first reported Lost.
// A rank that leaves 64 MiB of events unread is cut off, and is Lost to the others.
func (s *Session) Next() (Event, error) {
	size, err := s.joinedSize()
	if err != nil {
		return Event{}, err
	}
	r := &s.reader
	r.Lock()
	defer r.Unlock()
	if r.ended != nil {
		return Event{}, r.ended
	}
	s.tellsHandled.Store(r.tellsRead)
	msg, err := s.read(size)
	if errors.Is(err, ErrLeft) {
		r.ended = err
		return Event{}, err
	}
	if err != nil {
		return s.endEvents(err)
	}
	kind := EventKind(msg.Kind)
	if msg.Kind == KindTell {
		kind = Noted
		r.tellsRead++
	}
	if kind < Left || kind > Noted || msg.Rank >= size {
		r.ended = s.failure(errBadEvent)
		return Event{}, r.ended
	}
	if kind == Left {
		s.handover.noteLeft(msg.Rank, nil)
	}
	return Event{Kind: kind, Rank: msg.Rank, Note: msg.Body}, nil
}

// read returns the next message that is not for the session itself.
func (s *Session) read(size int) (Message, error) {
	for {
		msg, err := s.in.next()
		switch {
		case err != nil:
			return msg, err
		case msg.Kind == KindHost && hostIn(msg) < size:
			s.host.Store(int64(hostIn(msg)))
		case msg.Kind == KindProcess && len(msg.Body) == len(heartbeat.Process{}):
			s.pulse.Meet(heartbeat.Process(msg.Body))
		case msg.Kind == KindLag:
			s.pulse.HearLag(LagIn(msg))
		case msg.Kind == KindAbsent:
			select {
			case s.absent <- string(msg.Body):
			default:
			}
		case msg.Kind == KindHeard:
			if s.handover.confirm() {
				return msg, ErrLeft
			}
		case msg.Kind == KindLastWords:
			s.handover.noteLeft(msg.Rank, msg.Body)
		default:
			return msg, nil
		}
	}
}

// endEvents turns the end of the service into the loss of its host, or else into an error.
func (s *Session) endEvents(err error) (Event, error) {
	r := &s.reader
	r.ended = s.failure(err)
	silence := time.Duration(s.silentFor.Load())
	if !s.Hosted() || s.closed.Load() {
		return Event{}, r.ended
	}
	lost := Event{Kind: Lost, Rank: int(s.host.Load())}
	if silence > 0 {
		lost.Note = []byte(SilentFor(silence))
		s.out.Post(Message{Kind: MessageKind(Lost), Rank: lost.Rank, Body: lost.Note}.Encode()) // for the host, if it resumes
	}
	return lost, nil
}
