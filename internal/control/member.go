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
	conn       *net.TCPConn // nil in the placeholder for a rank that has yet to connect to a resumed job
	out        *outbox
	heartbeats heartbeat.Listener
	gone       chan struct{} // closed once the job has handled all that the member sent
	hasTable   atomic.Bool

	// The rest is guarded by the service's lock.
	rank       int // NoRank until it joins
	card       []byte
	hosts      bool           // it is in the service's process
	sends      uint64         // how many kindSend messages it has been sent
	lastSend   map[int]uint64 // by sender, the value of sends at its latest
	overflowed bool
	onOverflow func()
}

func newMember(conn *net.TCPConn) *member {
	return &member{conn: conn, out: newOutbox(), gone: make(chan struct{}), rank: NoRank, lastSend: map[int]uint64{}}
}

func (m *member) post(frame []byte) {
	if !m.overflowed && !m.out.post(frame) {
		m.overflowed = true
		m.onOverflow()
	}
}

func (m *member) refuse(reason *Refusal) { m.out.finish(reason.message()) }

// deliver writes queued messages to the session's stream until the outbox is finished, and then hangs up.
func (m *member) deliver(stream io.Writer) {
	m.out.deliver(stream)
	// A full close could reset the connection and discard what is in flight; the rank closes when it has it all.
	_ = m.conn.CloseWrite()
	if m.hasTable.Load() {
		// Only a little can still be in flight, and the kernel takes that even for a stopped rank. So do not wait long.
		_ = m.conn.SetReadDeadline(time.Now().Add(replyTimeout))
	}
}
