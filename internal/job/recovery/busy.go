package recovery

import (
	"net"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

// In a busy process, each step of a handshake may take longer than the watcher's silence limit. So a busy endpoint sends
// its scheduling delay (heartbeat.Lag) before the handshake, as one byte, and the watcher allows for it. Every heartbeat
// gives the delay too.

const (
	delayMark = 0x80 // a bit that no handshake's first byte has
	delayUnit = heartbeat.MaxLag / 120
)

func delayInUnits(delay time.Duration) byte { return byte((delay + delayUnit - 1) / delayUnit) }

// serveWhileBusy accepts waiting connections and sends heartbeats. It runs from a timer, ahead of the process's other
// goroutines, because the endpoint's own would get their turns too late.
func (e *Endpoint) serveWhileBusy(delay time.Duration) {
	if e.listener.order.TryRLock() {
		for conn := sys.AcceptWaiting(e.listener.TCPListener); conn != nil; conn = sys.AcceptWaiting(e.listener.TCPListener) {
			e.listener.announceDelay(conn, delay)
			if !e.spawn(func() { e.serve(conn, e.listener.gate.Enter(func() { _ = conn.Close() })) }) {
				_ = conn.Close()
			}
		}
		e.listener.order.RUnlock()
	}
	e.mu.Lock()
	var conns []net.Conn
	for _, w := range e.watchers {
		if !w.Neighbour {
			conns = append(conns, w.conn)
		}
	}
	e.mu.Unlock()
	for _, conn := range conns {
		_, _ = conn.Write(heartbeatFrame(delay)) // the reader notices a broken connection
	}
}

// A delayConn is a watcher's connection. It removes the byte that a busy endpoint sends first, and reports that delay.
type delayConn struct {
	net.Conn
	hear  func(delay time.Duration)
	begun bool
}

func (c *delayConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.begun {
		c.begun = true
		if p[0]&delayMark != 0 {
			c.hear(time.Duration(p[0]&^delayMark) * delayUnit)
			n = copy(p, p[1:n])
		}
	}
	return n, err
}
