package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/tunnel"
)

const (
	// streamWindow suits ranks that relay their data through the launcher.
	streamWindow = 4 << 20
	// maxHeartbeatInterval is short enough for shortSilence, whatever the silence limit.
	maxHeartbeatInterval = time.Second
	shortSilence         = 5 * time.Second
)

var errConnEnded = errors.New("its connection ended")

// An agentConn is one end of the connection between the supervisor and an agent: a yamux session, whose first stream
// carries messages. Any goroutine may send, and one may receive.
type agentConn struct {
	*yamux.Session
	messages       *yamux.Stream
	shortenSilence func() // lowers the silence limit to shortSilence, for a job that is being killed

	mu     sync.Mutex
	queue  []message
	queued chan struct{} // ready when the queue may have something
	cause  error
}

// A pipePair carries an agentConn. Closing it must interrupt both directions.
type pipePair struct {
	in, out      *os.File
	buffered     io.Reader // reads in
	usual, short heartbeat.Listener
}

func (p *pipePair) Read(b []byte) (int, error) {
	n, err := p.buffered.Read(b)
	p.usual.Hear()
	p.short.Hear()
	return n, err
}

func (p *pipePair) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p *pipePair) Close() error                { return errors.Join(p.in.Close(), p.out.Close()) }

// newAgentConn starts one end of a connection. It closes by itself once the other end has been silent for the limit.
func newAgentConn(pipes *pipePair, isSupervisor bool, silence time.Duration) (*agentConn, error) {
	config := tunnel.Config(zap.NewNop())
	config.MaxStreamWindowSize = streamWindow
	newSession, firstStream := yamux.Server, (*yamux.Session).AcceptStream
	if isSupervisor {
		newSession, firstStream = yamux.Client, (*yamux.Session).OpenStream
	}
	session, err := newSession(pipes, config)
	if err != nil {
		return nil, err
	}
	c := &agentConn{Session: session, queued: make(chan struct{}, 1)}
	c.shortenSilence = sync.OnceFunc(func() { go c.endIfSilent(&pipes.short, shortSilence) })
	go c.endIfSilent(&pipes.usual, silence)
	c.messages, err = firstStream(session)
	if err != nil {
		return nil, c.end(errConnEnded)
	}
	interval := maxHeartbeatInterval
	if silence != 0 {
		interval = min(interval, heartbeat.Interval(silence))
	}
	go c.transmit(interval)
	return c, nil
}

func (c *agentConn) endIfSilent(listener *heartbeat.Listener, limit time.Duration) {
	if listener.AwaitSilence(limit, c.CloseChan()) {
		_ = c.end(fmt.Errorf("it has been silent for %v", limit))
	}
}

// end closes the connection, and returns the first cause that it has been given.
func (c *agentConn) end(cause error) error {
	defer func() { _ = c.Close() }()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cause = cmp.Or(c.cause, cause)
	return c.cause
}

// send never waits, so that a dead network does not hold up the goroutine that supervises the ranks.
func (c *agentConn) send(m message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, m)
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

func (c *agentConn) transmit(interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
			c.send(message{Heartbeat: true})
		case <-c.queued:
		case <-c.CloseChan():
			return
		}
		c.mu.Lock()
		batch := c.queue
		c.queue = nil
		c.mu.Unlock()
		for _, m := range batch {
			if control.WriteFrame(c.messages, m, maxMessage) != nil {
				_ = c.end(errConnEnded)
				return
			}
		}
	}
}

// receive returns the next message, or why the connection has ended.
func (c *agentConn) receive() (message, error) {
	for {
		var m message
		switch err := control.ReadFrame(c.messages, &m, maxMessage); {
		case err != nil:
			return m, c.end(errConnEnded)
		case m.Failure != "":
			return m, c.end(agentError(m.Failure))
		case !m.Heartbeat:
			return m, nil
		}
	}
}
