package bootstrap

import (
	"bufio"
	"io"
	"net"
	"sync"
)

// maxBacklog is how many bytes of events may wait for a rank that does not read, before it is cut off.
const maxBacklog = 64 << 20

// A member is the service's end of a session. Messages for it are queued, so that a slow rank holds up no other.
type member struct {
	conn *net.TCPConn
	gone chan struct{} // closed once the job has heard all that the member sent

	rank int // -1 until it joins; guarded by the service's lock
	card []byte

	mu       sync.Mutex
	wake     sync.Cond
	queue    [][]byte
	backlog  int
	finished bool
}

func newMember(conn *net.TCPConn) *member {
	m := &member{conn: conn, gone: make(chan struct{}), rank: -1}
	m.wake.L = &m.mu
	return m
}

// post queues an encoded message, which other members may share.
func (m *member) post(encoded []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.finished {
		return
	}
	if m.backlog > maxBacklog {
		m.queue, m.finished = nil, true
		_ = m.conn.Close()
	} else {
		m.queue = append(m.queue, encoded)
		m.backlog += min(len(encoded), headerSize+maxNote) // a table may be over the limit by itself
	}
	m.wake.Signal()
}

// finish makes deliver hang up after what is already queued.
func (m *member) finish() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finished = true
	m.wake.Signal()
}

func (m *member) refuse(reason *Refusal) {
	m.post(reason.message().encode())
	m.finish()
}

// deliver writes queued messages to the session's stream until the member is finished.
func (m *member) deliver(stream io.Writer) {
	// A full close could reset the connection and discard what is in flight; the rank closes when it has it all.
	defer func() { _ = m.conn.CloseWrite() }()
	w := bufio.NewWriter(stream)
	for batch := m.nextBatch(); len(batch) > 0; batch = m.nextBatch() {
		for _, encoded := range batch {
			_, _ = w.Write(encoded) // Flush repeats the error
		}
		if w.Flush() != nil {
			return
		}
	}
}

func (m *member) nextBatch() [][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.queue) == 0 && !m.finished {
		m.wake.Wait()
	}
	batch := m.queue
	m.queue, m.backlog = nil, 0
	return batch
}
