package sweep

import (
	"cmp"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
)

// untried is the slowness assumed of an algorithm that has not been timed. It comes after the good ones and before the bad.
const untried = 1.25

// A forecast foresees the times of one collective from those at smaller sizes.
type forecast struct {
	block    int                         // of the last point; 0 before the first
	fastest  time.Duration               // there
	slowness map[sched.Algorithm]float64 // over the fastest, when each was last timed
}

func (f *forecast) learn(p point, timings []tune.Timing) {
	if f.slowness == nil {
		f.slowness = map[sched.Algorithm]float64{}
	}
	f.block, f.fastest = p.block, timings[0].Time
	for _, t := range timings {
		f.slowness[t.Algorithm] = float64(t.Time) / float64(f.fastest)
	}
}

// expectFastest assumes that time grows as the length does. It grows less for short calls, whose batches cost the same anyway.
func (f *forecast) expectFastest(p point) time.Duration {
	if f.block == 0 {
		return 0
	}
	return time.Duration(float64(f.fastest) * float64(p.block) / float64(f.block))
}

// entries returns the first candidate, which is the default, and then the others from the most promising.
func (f *forecast) entries(p point, candidates []sched.Algorithm) []tune.Entry {
	entries := make([]tune.Entry, len(candidates))
	for i, a := range candidates {
		slowness := cmp.Or(f.slowness[a], f.slowness[a.Without(sched.Segment)], untried)
		entries[i] = tune.Entry{Algorithm: a, Expected: time.Duration(slowness * float64(f.expectFastest(p)))}
	}
	slices.SortStableFunc(entries[1:], func(a, b tune.Entry) int { return cmp.Compare(a.Expected, b.Expected) })
	return entries
}
