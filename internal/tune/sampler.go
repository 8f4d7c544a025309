package tune

import (
	"math"
	"time"

	"github.com/tutti/tutti/internal/sched"
)

const (
	// Batch is how long an algorithm is timed without a break. It is short, so that a whole round sees the machine at the same speed.
	Batch    = 600 * time.Microsecond
	maxCalls = 1 << 14
	// maxGrowth bounds the calls of a batch by those of the last, which may have been quick only because its messages were buffered.
	maxGrowth = 8
)

// A sampler times one algorithm in batches, and keeps the results.
type sampler struct {
	algorithm sched.Algorithm
	calls     int             // in its next batch
	times     []float64       // nanoseconds a call, in each round
	costs     []time.Duration // how much of the budget each batch took, its allreduce included
	score     float64         // lower is better
}

// cost estimates how much of the budget its next batch will take.
func (s *sampler) cost() time.Duration { return median(s.costs[max(len(s.costs)-5, 0):]) }

// run times a batch, and sizes the next. full says that it was long enough to be trusted.
func (s *sampler) run(timer Timer) (full bool, err error) {
	before := timer.Elapsed()
	took, err := timer.Time(s.algorithm, s.calls)
	if err != nil {
		return false, err
	}
	each := float64(max(took, 1)) / float64(s.calls)
	s.times, s.costs = append(s.times, each), append(s.costs, max(timer.Elapsed()-before, took))
	full = took >= Batch/2 || s.calls == maxCalls
	s.calls = int(min(max(math.Round(float64(Batch)/each), float64(s.calls/2), 1), float64(s.calls*maxGrowth), maxCalls))
	return full, nil
}

// warmUp makes one call, which sets up the algorithm's links and schedules. It then finds the length of a batch,
// and times the first. It reports false if the clock would pass limit before that is done.
func (s *sampler) warmUp(timer Timer, limit time.Duration) (bool, error) {
	first, err := timer.Time(s.algorithm, 1)
	if err != nil {
		return false, err
	}
	for last := first; timer.Elapsed()+max(last, Batch) <= limit; last = s.cost() {
		s.times, s.costs = nil, nil
		if full, err := s.run(timer); full || err != nil {
			return full, err
		}
	}
	return false, nil
}

func costOf(samplers []*sampler) (sum time.Duration) {
	for _, s := range samplers {
		sum += s.cost()
	}
	return sum
}
