package control

import (
	"context"
	"maps"
	"net"
	"sync"
)

// A job outlives its service: the highest rank that has not left starts another, and all resume their sessions there.
// All have heard of the same ranks' leaving by the end of the old one, so they agree on that rank without a word.

// handover is what a session keeps for the one that follows it.
type handover struct {
	mu          sync.Mutex
	unconfirmed []Message      // in the order in which they were sent
	left        map[int][]byte // the ranks that have, with their last words if this is the successor
}

// post sends a message that must not be lost with the service. It reports false if the backlog has no room.
func (h *handover) post(out *Outbox, msg Message) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	posted := out.Post(msg.Encode())
	if posted {
		h.unconfirmed = append(h.unconfirmed, msg)
	}
	return posted
}

// confirm forgets the oldest such message, and reports whether it was this rank's leaving.
func (h *handover) confirm() (left bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unconfirmed) > 0 {
		left, h.unconfirmed = h.unconfirmed[0].Kind == MessageKind(Left), h.unconfirmed[1:]
	}
	return left
}

func (h *handover) noteLeft(rank int, lastWords []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.left == nil {
		h.left = map[int][]byte{}
	}
	h.left[rank] = lastWords
}

// Successor returns the rank that is to serve the job once [Session.Next] has ended, and [Remainder.Left].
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
	return connect(ctx, id, Message{Kind: KindSession})
}

// Resume returns this rank's session with the job's next service, and sends again what the last has not confirmed.
// Nothing may be sent on s from now on.
func (s *Session) Resume(conn net.Conn) (*Session, error) {
	next, err := newSession(connection{Conn: conn}, s.id)
	if err != nil {
		return nil, err
	}
	next.joinCalled.Store(true)
	next.size.Store(s.size.Load())
	next.enter(s.entry)
	s.handover.mu.Lock()
	defer s.handover.mu.Unlock()
	next.handover.left = s.handover.left
	for _, msg := range s.handover.unconfirmed {
		if msg.Kind == MessageKind(Left) {
			next.StartLeaving(msg.Body[LeaveHeadSize:])
		} else {
			next.handover.post(next.out, msg)
		}
	}
	return next, nil
}
