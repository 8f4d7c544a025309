package recovery

import (
	"net"
	"strconv"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

// In a busy process, every step of a handshake may take longer than the watcher's limit. So a busy standby opens each
// connection with one byte that gives its lag. Every sign of life gives it too.

const (
	lagMark = 0x80 // which no handshake's first byte has
	lagUnit = heartbeat.MaxLag / 120
)

func lagByte(lag time.Duration) byte { return byte((lag + lagUnit - 1) / lagUnit) }

// signOfLife is a line among the statuses.
func signOfLife(lag time.Duration) []byte {
	return append(strconv.AppendUint(nil, uint64(lagByte(lag)), 10), '\n')
}

// hurry does, ahead of the process's other goroutines, what those of the standby would do too late.
func (s *Standby) hurry(lag time.Duration) {
	if s.inOrder.TryRLock() {
		for conn := sys.AcceptWaiting(s.listener); conn != nil; conn = sys.AcceptWaiting(s.listener) {
			s.welcome(conn, lag)
			if !s.spawn(func() { s.answer(conn, s.enterGate(conn)) }) {
				_ = conn.Close()
			}
		}
		s.inOrder.RUnlock()
	}
	s.mu.Lock()
	var conns []net.Conn
	for _, w := range s.watchers {
		if !w.Neighbour {
			conns = append(conns, w.conn)
		}
	}
	s.mu.Unlock()
	for _, conn := range conns {
		_, _ = conn.Write(signOfLife(lag)) // the reader notices a broken connection
	}
}

// A welcomedConn takes a busy standby's first byte out of what it reads.
type welcomedConn struct {
	net.Conn
	hear  func(lag time.Duration)
	begun bool
}

func (c *welcomedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.begun {
		c.begun = true
		if p[0]&lagMark != 0 {
			c.hear(time.Duration(p[0]&^lagMark) * lagUnit)
			n = copy(p, p[1:n])
		}
	}
	return n, err
}
