package control

import (
	"context"
	"maps"
	"net"
	"sync"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A job outlives its service: the highest rank that has not left starts another, and all resume their sessions there.
// When the old service ends in order, all ranks have seen the same Left events. So they agree on that rank with no message.

// handover is what a session keeps for the one that follows it.
type handover struct {
	mu      sync.Mutex
	unacked []message      // in the order in which they were sent
	left    map[int][]byte // the ranks that have left, with their final payloads if this rank is the successor
}

// post sends a message that must not be lost with the service. It reports false if the backlog has no room.
func (h *handover) post(out *outbox, msg message) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	posted := out.post(msg.frame())
	if posted {
		h.unacked = append(h.unacked, msg)
	}
	return posted
}

// ack forgets the oldest such message, and reports whether it was this rank's leaving.
func (h *handover) ack() (left bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unacked) > 0 {
		left, h.unacked = h.unacked[0].Kind == kindLeft, h.unacked[1:]
	}
	return left
}

func (h *handover) recordLeft(rank int, finalPayload []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.left == nil {
		h.left = map[int][]byte{}
	}
	h.left[rank] = finalPayload
}

// Successor returns the rank that is to serve the job once [Session.Next] has ended,
// and the ranks that have left, with their final payloads where those are known.
func (s *Session) Successor() (rank int, left map[int][]byte) {
	s.handover.mu.Lock()
	defer s.handover.mu.Unlock()
	for rank = s.entry.Size - 1; rank > s.entry.Rank; rank-- {
		if _, gone := s.handover.left[rank]; !gone {
			break
		}
	}
	return rank, maps.Clone(s.handover.left)
}

// Connect returns a connection to the service of id for [Session.Resume], here or, through a link, on another rank.
func Connect(ctx context.Context, id ID) (net.Conn, error) {
	return connect(ctx, id, message{Kind: kindSession})
}

// Resume returns this rank's session with the job's next service, and sends again what the last has not acknowledged.
// Nothing may be sent on s from now on. host is that service's process, which may be too busy to say so in time.
func (s *Session) Resume(conn net.Conn, host heartbeat.Process) (*Session, error) {
	next, err := newSession(connection{Conn: conn}, s.id)
	if err != nil {
		return nil, err
	}
	next.heartbeats.Meet(host)
	next.joinCalled.Store(true)
	next.size.Store(s.size.Load())
	next.enter(s.entry)
	s.handover.mu.Lock()
	defer s.handover.mu.Unlock()
	next.handover.left = s.handover.left
	for _, msg := range s.handover.unacked {
		if msg.Kind == kindLeft {
			next.StartLeaving(msg.Body)
		} else {
			next.handover.post(next.out, msg)
		}
	}
	return next, nil
}
