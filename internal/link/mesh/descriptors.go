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

// A reserve holds spare descriptors, so that a rank that has run out can still accept a link to say so.
type reserve struct {
	mu    sync.Mutex
	size  int
	files []*os.File
}

// fill opens the spare descriptors. If the process has too few left, it releases them all and reports false.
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

// shortage returns how many descriptors this rank would need for its missing links, and logs that once.
func (m *Mesh) shortage() secure.Shortage {
	m.mu.Lock()
	missing := m.job.Size - 1
	for _, state := range m.pairs {
		if state == linked {
			missing--
		}
	}
	m.mu.Unlock()
	s := shortageFor(missing)
	m.ranOut.Do(func() { m.log.Warn("cannot make more links", zap.Error(s)) })
	return s
}

// shortageFor adds to a number of sockets the reserve and the handshakes in progress: this rank's dials, and as many by its peers.
func shortageFor(sockets int) secure.Shortage {
	return secure.ShortBy(sockets + perHandshake*(1+min(sockets, 2*maxDials)))
}

// A rankShortage says that a rank, this one or a peer, has no descriptor for a link. No other transport would do better.
type rankShortage struct {
	rank int
	secure.Shortage
}

func (s rankShortage) Error() string { return fmt.Sprintf("rank %d is %v", s.rank, s.Shortage) }
