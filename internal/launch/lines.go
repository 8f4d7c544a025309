package launch

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// A lineWriter lets several goroutines, each with a lineSource, share a writer without mixing their lines.
type lineWriter struct {
	w      io.Writer
	failed chan<- error

	mu      sync.Mutex
	broken  bool     // a write failed; the rest is discarded, so that ranks do not block
	midLine bool     // the last byte written was not a newline
	open    openLine // has no owner unless a source may yet continue that line
}

// An openLine is a line whose start has been written, and whose end has not.
type openLine struct {
	owner *lineSource
	until time.Time     // after this, another source ends it with a newline
	ended chan struct{} // closed once it is no longer open
}

// A lineSource writes one stream of one rank.
type lineSource struct {
	writer *lineWriter
	tag    string
	cut    bool // another source has ended this one's line; guarded by the writer's lock
}

// write passes on text, or else returns the line of another source that it must wait for.
// If text leaves a line open, other sources wait for the rest for at least as long as patience.
func (src *lineSource) write(text []byte, patience time.Duration) (_ openLine, written bool) {
	s := src.writer
	s.mu.Lock()
	defer s.mu.Unlock()
	if src.cut {
		text, src.cut = bytes.TrimPrefix(text, []byte{'\n'}), false // the line has its newline already
	}
	if len(text) == 0 {
		return openLine{}, true
	}
	if other := s.open.owner; other != nil && other != src {
		if time.Now().Before(s.open.until) {
			return s.open, false
		}
		other.cut = true
		s.release()
	}

	continues := s.open.owner == src
	patience = max(patience, time.Until(s.open.until)) // the time that a slow reader takes does not count
	if s.midLine && !continues {
		s.put([]byte{'\n'})
	}
	s.put(tagLines(text, src.tag, continues))
	if !s.midLine {
		s.release()
		return openLine{}, true
	}
	if !continues {
		s.open = openLine{owner: src, ended: make(chan struct{})}
	}
	s.open.until = time.Now().Add(patience)
	return openLine{}, true
}

// close tells other sources not to wait for this one.
func (src *lineSource) close() {
	s := src.writer
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.owner == src {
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

func (s *lineWriter) release() {
	if s.open.owner != nil {
		close(s.open.ended)
		s.open = openLine{}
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
