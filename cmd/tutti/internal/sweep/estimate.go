package sweep

import (
	"cmp"
	"slices"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
)

// untriedSlowdown is assumed of an algorithm that has not been timed, so that it comes after the good ones and before the bad.
const untriedSlowdown = 1.25

// An estimator predicts the times of one collective from those measured at smaller sizes.
type estimator struct {
	block    int                         // of the last point that was measured; 0 before the first
	fastest  time.Duration               // the best time at that point
	slowdown map[sched.Algorithm]float64 // each algorithm's time over the best, where it was last timed
}

func (e *estimator) record(p point, timings []tune.Timing) {
	e.block, e.fastest = p.block, timings[0].Time
	for _, t := range timings {
		e.slowdown[t.Algorithm] = float64(t.Time) / float64(e.fastest)
	}
}

// expectFastest assumes that time is proportional to length. That overestimates short calls, but harmlessly,
// since a turn of those takes a fixed time.
func (e *estimator) expectFastest(p point) time.Duration {
	if e.block == 0 {
		return 0
	}
	return time.Duration(float64(e.fastest) * float64(p.block) / float64(e.block))
}

// candidates returns the first algorithm, which is the default, and then the others from the most promising.
func (e *estimator) candidates(p point, algorithms []algo.Algorithm) []tune.Candidate {
	candidates := make([]tune.Candidate, len(algorithms))
	for i := range algorithms {
		a := sched.Algorithm(algorithms[i])
		slowdown := cmp.Or(e.slowdown[a], e.slowdown[a.Without(sched.Segment)], untriedSlowdown)
		candidates[i] = tune.Candidate{Algorithm: a, Expected: time.Duration(slowdown * float64(e.expectFastest(p)))}
	}
	slices.SortStableFunc(candidates[1:], func(a, b tune.Candidate) int { return cmp.Compare(a.Expected, b.Expected) })
	return candidates
}
