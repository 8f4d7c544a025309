package control

import (
	"errors"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// An Event is a control event of a job that has formed. All ranks see events in one order, and what a rank sent comes before
// its Left or Lost. Only the job's first Lost or Aborted is reported, since later ones are its consequences.
// But a Lost with a text, and the Lost of the rank that hosted the service, are always reported.
type Event struct {
	Kind    EventKind
	Rank    int
	Payload []byte // for Aborted and Notified; for Lost, a text such as "has been silent for 1m0s", unless its connection ended
}

// An EventKind says what happened to an event's rank.
type EventKind string

// The kinds of event.
const (
	Left     EventKind = "left"     // Rank called Close or StartLeaving
	Lost     EventKind = "lost"     // Rank's connection ended without Close, or Rank, perhaps this one, was given up
	Aborted  EventKind = "aborted"  // some rank, perhaps this one, called Abort and blamed Rank
	Notified EventKind = "notified" // Rank published a payload, sent it to this rank, or left it as its final payload
)

// SilentFor is the text of the Lost event for a rank that has exceeded the silence limit.
func SilentFor(limit time.Duration) string { return "has been silent for " + limit.String() }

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
