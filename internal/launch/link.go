package launch

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/tunnel"
)

const (
	// streamWindow suits ranks that relay their data through the launcher.
	streamWindow = 4 << 20
	// slowestBeat is short enough for hurry, whatever the silence limit.
	slowestBeat    = time.Second
	hurriedSilence = 5 * time.Second
)

var errLinkEnded = errors.New("its connection ended")

// A link joins the keeper and an agent: a yamux session, whose first stream carries messages.
type link struct {
	*yamux.Session
	decoder *gob.Decoder
	hurry   func() // shortens the silence limit, for a job that is being killed

	mu     sync.Mutex
	queue  []message
	queued chan struct{} // ready when the queue may have something
	cause  error
}

// A pipePair is the connection under a link. Closing it must interrupt both directions.
type pipePair struct {
	in, out        *os.File
	buffered       io.Reader // reads in
	usual, hurried heartbeat.Listener
}

func (p *pipePair) Read(b []byte) (int, error) {
	n, err := p.buffered.Read(b)
	p.usual.Hear()
	p.hurried.Hear()
	return n, err
}

func (p *pipePair) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p *pipePair) Close() error                { return errors.Join(p.in.Close(), p.out.Close()) }

// newLink starts one end of a link. It ends by itself once the other has been silent for the limit.
func newLink(pipes *pipePair, isKeeper bool, silence time.Duration) (*link, error) {
	config := tunnel.Config(zap.NewNop())
	config.MaxStreamWindowSize = streamWindow
	newSession, firstStream := yamux.Server, (*yamux.Session).AcceptStream
	if isKeeper {
		newSession, firstStream = yamux.Client, (*yamux.Session).OpenStream
	}
	session, err := newSession(pipes, config)
	if err != nil {
		return nil, err
	}
	l := &link{Session: session, queued: make(chan struct{}, 1)}
	l.hurry = sync.OnceFunc(func() { go l.endIfSilent(&pipes.hurried, hurriedSilence) })
	go l.endIfSilent(&pipes.usual, silence)
	control, err := firstStream(session)
	if err != nil {
		return nil, l.end(errLinkEnded)
	}
	l.decoder = gob.NewDecoder(control)
	beat := slowestBeat
	if silence != 0 {
		beat = min(beat, heartbeat.Interval(silence))
	}
	go l.transmit(gob.NewEncoder(control), beat)
	return l, nil
}

func (l *link) endIfSilent(listener *heartbeat.Listener, limit time.Duration) {
	if listener.AwaitSilence(limit, l.CloseChan()) {
		_ = l.end(fmt.Errorf("it has been silent for %v", limit))
	}
}

// end closes the link, and returns the first cause that it has been given.
func (l *link) end(cause error) error {
	defer func() { _ = l.Close() }()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause == nil {
		l.cause = cause
	}
	return l.cause
}

// send never waits, so that a dead network does not hold up the goroutine that looks after the ranks.
func (l *link) send(m message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, m)
	select {
	case l.queued <- struct{}{}:
	default:
	}
}

func (l *link) transmit(to *gob.Encoder, beat time.Duration) {
	for beats := time.Tick(beat); ; {
		select {
		case <-beats:
			l.send(message{Beat: true})
		case <-l.queued:
		case <-l.CloseChan():
			return
		}
		l.mu.Lock()
		batch := l.queue
		l.queue = nil
		l.mu.Unlock()
		for _, m := range batch {
			if to.Encode(m) != nil {
				_ = l.end(errLinkEnded)
				return
			}
		}
	}
}

// receive returns the next message, or why the link has ended.
func (l *link) receive() (message, error) {
	for {
		var m message
		switch err := l.decoder.Decode(&m); {
		case err != nil:
			return m, l.end(errLinkEnded)
		case m.Failure != "":
			return m, l.end(m.Failure)
		case !m.Beat:
			return m, nil
		}
	}
}
