package control

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A member is the service's end of a session. Messages for it are queued, so that a slow rank holds up no other.
type member struct {
	conn     *net.TCPConn // nil if it stands in for a rank that has yet to come to a resumed job
	out      *Outbox
	pulse    heartbeat.Listener
	gone     chan struct{} // closed once the job has heard all that the member sent
	hasTable atomic.Bool

	// The rest is guarded by the service's lock.
	rank       int // -1 until it joins
	card       []byte
	hosts      bool           // it is in the service's process
	tells      uint64         // how many it has been sent
	lastTell   map[int]uint64 // by sender, as a value of tells
	overflowed bool
	onOverflow func()
}

func newMember(conn *net.TCPConn) *member {
	return &member{conn: conn, out: NewOutbox(), gone: make(chan struct{}), rank: NoRank, lastTell: map[int]uint64{}}
}

func (m *member) post(encoded []byte) {
	if !m.overflowed && !m.out.Post(encoded) {
		m.overflowed = true
		m.onOverflow()
	}
}

func (m *member) refuse(reason *Refusal) { m.out.Finish(reason.Message()) }

// deliver writes queued messages to the session's stream until the outbox is finished, and then hangs up.
func (m *member) deliver(stream io.Writer) {
	m.out.Deliver(stream)
	// A full close could reset the connection and discard what is in flight; the rank closes when it has it all.
	_ = m.conn.CloseWrite()
	if m.hasTable.Load() {
		// Little can be in flight, and the kernel of a stopped rank keeps it.
		_ = m.conn.SetReadDeadline(time.Now().Add(ReplyTimeout))
	}
}
