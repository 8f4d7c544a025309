package control

import (
	"errors"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// ErrLeft is the error of [Session.Next] once the service has acknowledged that this rank is leaving.
var ErrLeft = errors.New("bootstrap: this rank has left the job")

var errBadEvent = errors.New("it sent a malformed event")

// reader is the part of a session that belongs to Join and then to Next.
type reader struct {
	sync.Mutex
	sendsRead uint64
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
	s.sendsHandled.Store(r.sendsRead)
	msg, err := s.read(size)
	if errors.Is(err, ErrLeft) {
		r.ended = err
		return Event{}, err
	}
	if err != nil {
		return s.endEvents(err)
	}
	if msg.Kind == kindSend {
		r.sendsRead++
	}
	kind, isEvent := eventKinds[msg.Kind]
	if !isEvent || msg.Rank >= size {
		r.ended = s.failure(errBadEvent)
		return Event{}, r.ended
	}
	if kind == Left {
		s.handover.recordLeft(msg.Rank, nil)
	}
	return Event{Kind: kind, Rank: msg.Rank, Payload: msg.Body}, nil
}

// read returns the next message that is not for the session itself.
func (s *Session) read(size int) (message, error) {
	for {
		msg, err := s.in.next()
		switch {
		case err != nil:
			return msg, err
		case msg.Kind == kindHost && msg.Rank < size:
			s.host.Store(int64(msg.Rank))
		case msg.Kind == kindProcess && len(msg.Body) == len(heartbeat.Process{}):
			s.heartbeats.Meet(heartbeat.Process(msg.Body))
		case msg.Kind == kindDelay:
			s.heartbeats.HearLag(msg.Delay)
		case msg.Kind == kindAbsent:
			select {
			case s.absent <- string(msg.Body):
			default:
			}
		case msg.Kind == kindAck:
			if s.handover.ack() {
				return msg, ErrLeft
			}
		case msg.Kind == kindFinalPayload:
			s.handover.recordLeft(msg.Rank, msg.Body)
		default:
			return msg, nil
		}
	}
}

// endEvents turns the end of the service into the loss of its host, or else into an error.
func (s *Session) endEvents(err error) (Event, error) {
	s.reader.ended = s.failure(err)
	if !s.Hosted() || s.closed.Load() {
		return Event{}, s.reader.ended
	}
	lost := Event{Kind: Lost, Rank: int(s.host.Load())}
	if silence := time.Duration(s.silentFor.Load()); silence > 0 {
		lost.Payload = []byte(SilentFor(silence))
		s.out.post(message{Kind: kindLost, Rank: lost.Rank, Body: lost.Payload}.frame()) // for the host, if it resumes
	}
	return lost, nil
}
