package launch

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// lineTimeout is how long output waits for another's unfinished line before breaking it.
// Waiting for ever could deadlock the job: the line's writer may need the rank that waits.
const lineTimeout = 2 * time.Second

// A lineWriter lets several goroutines, each with a lineSource, share a writer without mixing their lines.
type lineWriter struct {
	w      io.Writer
	failed chan<- error

	mu      sync.Mutex
	broken  bool      // a write failed; the rest is discarded, so that ranks do not block
	midLine bool      // the last byte written was not a newline
	open    *openLine // nil unless a source may yet continue that line
}

// An openLine is a line whose start has been written, and whose end has not.
type openLine struct {
	owner    *lineSource
	length   int
	redrawn  bool // it has a carriage return, as a progress bar does, and is not worth waiting for
	released chan struct{}
}

// A lineSource writes one stream of one rank.
type lineSource struct {
	writer *lineWriter
	tag    string
}

// write passes on text. If that ends within a line, other sources wait for the rest.
func (src *lineSource) write(text []byte) {
	if len(text) == 0 {
		return
	}
	s := src.writer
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
func (src *lineSource) close() {
	s := src.writer
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil && s.open.owner == src {
		s.release()
	}
}

// endLine finishes the last line, after all sources have closed.
func (s *lineWriter) endLine() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine {
		s.put([]byte{'\n'})
	}
}

// awaitTurn returns when no other source has a line open. A long line that keeps flowing is never broken.
func (s *lineWriter) awaitTurn(src *lineSource) {
	for s.open != nil && s.open.owner != src {
		if s.open.redrawn {
			s.release()
			return
		}
		line, lengthBefore := s.open, s.open.length
		s.mu.Unlock()
		select {
		case <-line.released:
		case <-time.After(lineTimeout):
		}
		s.mu.Lock()
		if s.open == line && line.length-lengthBefore < maxHeld {
			s.release()
		}
	}
}

func (s *lineWriter) release() {
	if s.open != nil {
		close(s.open.released)
		s.open = nil
	}
}

func (s *lineWriter) put(text []byte) {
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
