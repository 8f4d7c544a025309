package launch

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// linePatience is how long output waits for another's unfinished line before breaking it.
// Waiting for ever could deadlock the job: the line's writer may need the rank that waits.
const linePatience = 2 * time.Second

// A sink is a destination that several sources share without mixing their lines.
type sink struct {
	w        io.Writer
	failed   chan<- error
	patience time.Duration

	mu      sync.Mutex
	broken  bool      // a write failed; the rest is discarded, so that ranks do not block
	midLine bool      // the last byte written was not a newline
	open    *openLine // nil unless a source may yet continue that line
}

type openLine struct {
	owner    *source
	length   int
	redrawn  bool // it has a carriage return, as a progress bar does, and is not worth waiting for
	released chan struct{}
}

// A source is one stream of one rank.
type source struct {
	sink *sink
	tag  string
}

func newSink(w io.Writer, failed chan<- error) *sink {
	return &sink{w: w, failed: failed, patience: linePatience}
}

// write passes on text. If that ends within a line, other sources wait for the rest.
func (src *source) write(text []byte) {
	if len(text) == 0 {
		return
	}
	s := src.sink
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitTurn(src)

	continues := s.open != nil
	if s.midLine && !continues {
		s.put([]byte{'\n'})
	}
	s.put(tagLines(text, src.tag, continues))
	if bytes.IndexByte(text, '\n') >= 0 {
		s.release()
	}
	if s.midLine {
		if s.open == nil {
			s.open = &openLine{owner: src, released: make(chan struct{})}
		}
		s.open.length += len(text)
		s.open.redrawn = len(text) < maxHeld && bytes.IndexByte(text, '\r') >= 0
	}
}

// close tells other sources not to wait for this one.
func (src *source) close() {
	s := src.sink
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil && s.open.owner == src {
		s.release()
	}
}

// endLine finishes the last line, after all sources have closed.
func (s *sink) endLine() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine {
		s.put([]byte{'\n'})
	}
}

// awaitTurn returns when no other source has a line open. A long line that keeps flowing is never broken.
func (s *sink) awaitTurn(src *source) {
	for s.open != nil && s.open.owner != src {
		if s.open.redrawn {
			s.release()
			return
		}
		line, lengthBefore := s.open, s.open.length
		s.mu.Unlock()
		select {
		case <-line.released:
		case <-time.After(s.patience):
		}
		s.mu.Lock()
		if s.open == line && line.length-lengthBefore < maxHeld {
			s.release()
		}
	}
}

func (s *sink) release() {
	if s.open != nil {
		close(s.open.released)
		s.open = nil
	}
}

func (s *sink) put(text []byte) {
	s.midLine = text[len(text)-1] != '\n'
	if s.broken {
		return
	}
	if _, err := s.w.Write(text); err != nil {
		s.broken = true
		s.failed <- err
	}
}

// tagLines puts tag before each line of text, except a first that continues an earlier one.
func tagLines(text []byte, tag string, continues bool) []byte {
	if tag == "" {
		return text
	}
	var tagged []byte
	for line := range bytes.Lines(text) {
		if !continues {
			tagged = append(tagged, tag...)
		}
		tagged, continues = append(tagged, line...), false
	}
	return tagged
}
