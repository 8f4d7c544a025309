//go:build linux

package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// A summary counts jobs, and keeps how long their errors took.
type summary struct {
	mu              sync.Mutex
	kinds, links    map[string]int
	delays          map[string][]time.Duration
	jobs, leftOut   int
	failed, excused []uint64 // seeds
}

func newSummary() *summary {
	return &summary{kinds: map[string]int{}, links: map[string]int{}, delays: map[string][]time.Duration{}}
}

func (s *summary) add(j *job, excused bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs++
	s.kinds[j.kind()]++
	s.links[j.links()]++
	switch {
	case err != nil:
		s.failed = append(s.failed, j.Seed)
	case excused:
		s.excused = append(s.excused, j.Seed)
	case j.Fault == kill:
		s.delays["kill"] = append(s.delays["kill"], j.delays()...)
	case j.Fault == stop:
		what := fmt.Sprintf("stop (limit %v)", j.Silence)
		s.delays[what] = append(s.delays[what], j.delays()...)
	}
}

func (s *summary) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d jobs; seeds that failed: %v; seeds in which the host starved a rank, and it was taken for lost: %v\n", s.jobs, s.failed, s.excused)
	if s.leftOut > 0 {
		fmt.Fprintf(&b, "%d jobs on two hosts were left out: %v\n", s.leftOut, noNetworks())
	}
	for _, counts := range []map[string]int{s.kinds, s.links} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&b, "%6d  %s\n", counts[name], name)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(s.delays)) {
		delays := slices.Sorted(slices.Values(s.delays[what]))
		fmt.Fprintf(&b, "from %s to error, on %d survivors: median %v, worst %v\n", what, len(delays),
			delays[len(delays)/2].Round(100*time.Microsecond), delays[len(delays)-1].Round(time.Millisecond))
	}
	return b.String()
}
