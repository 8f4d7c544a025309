package mesh

import (
	"fmt"
	"os"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/secure"
)

// perHandshake is how many descriptors a link takes while it is being made.
const perHandshake = 2

// A reserve is descriptors kept aside, so that a rank that has run out can still accept a link to say so.
type reserve struct {
	mu    sync.Mutex
	size  int
	files []*os.File
}

// fill reports false if the process has too few descriptors left, and then holds none.
func (r *reserve) fill() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.files) < r.size {
		file, err := os.Open(os.DevNull)
		if err != nil {
			r.closeFiles()
			return !secure.OutOfDescriptors(err)
		}
		r.files = append(r.files, file)
	}
	return true
}

func (r *reserve) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeFiles()
}

func (r *reserve) closeFiles() {
	for _, file := range r.files {
		_ = file.Close() // nothing was written
	}
	r.files = nil
}

// shortage says what this rank would need for the links that it does not have yet, and logs that once.
func (m *Mesh) shortage() secure.Shortage {
	m.mu.Lock()
	unlinked := m.job.Size - 1
	for _, state := range m.pairs {
		if state == linked {
			unlinked--
		}
	}
	m.mu.Unlock()
	s := shortOf(unlinked)
	m.ranOut.Do(func() { m.log.Warn("cannot make more links", zap.Error(s)) })
	return s
}

// shortOf allows for the reserve, and for a rank's own dials and as many of its peers' being under way together.
func shortOf(sockets int) secure.Shortage {
	return secure.ShortBy(sockets + perHandshake*(1+min(sockets, 2*maxDials)))
}

// A shortRank is a rank, this one or a peer, that has no descriptor for a link. No other transport would do better.
type shortRank struct {
	rank int
	secure.Shortage
}

func (s shortRank) Error() string { return fmt.Sprintf("rank %d is %v", s.rank, s.Shortage) }
