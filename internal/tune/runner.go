package tune

import (
	"math"
	"time"

	"github.com/tutti/tutti/internal/sched"
)

const (
	// Batch is how long an algorithm is timed at a stretch. It is short, so that a whole round sees the machine at the same speed.
	Batch    = 600 * time.Microsecond
	maxCalls = 1 << 14
	// maxGrowth bounds the harm of a batch that was quick only because its messages were buffered.
	maxGrowth = 8
)

// A runner is an algorithm in a race.
type runner struct {
	algorithm sched.Algorithm
	calls     int       // in its next batch
	times     []float64 // nanoseconds a call, in each round
	costs     []time.Duration
	score     float64 // lower is better
}

// cost returns how far one of its batches moves the clock.
func (r *runner) cost() time.Duration { return median(r.costs[max(len(r.costs)-5, 0):]) }

// run times a batch, and sizes the next. full says that it was long enough to be trusted.
func (r *runner) run(timer Timer) (full bool, err error) {
	before := timer.Elapsed()
	took, err := timer.Time(r.algorithm, r.calls)
	if err != nil {
		return false, err
	}
	each := float64(max(took, 1)) / float64(r.calls)
	r.times, r.costs = append(r.times, each), append(r.costs, max(timer.Elapsed()-before, took))
	full = took >= Batch/2 || r.calls == maxCalls
	r.calls = int(min(max(math.Round(float64(Batch)/each), float64(r.calls/2), 1), float64(r.calls*maxGrowth), maxCalls))
	return full, nil
}

// warmUp makes the runner's links and plans, finds the length of its batches, and times the first.
// It reports false if the clock would pass limit before that is done.
func (r *runner) warmUp(timer Timer, limit time.Duration) (bool, error) {
	first, err := timer.Time(r.algorithm, 1)
	if err != nil {
		return false, err
	}
	for last := first; timer.Elapsed()+max(last, Batch) <= limit; last = r.cost() {
		r.times, r.costs = nil, nil
		if full, err := r.run(timer); full || err != nil {
			return full, err
		}
	}
	return false, nil
}

func costOf(runners []*runner) (sum time.Duration) {
	for _, r := range runners {
		sum += r.cost()
	}
	return sum
}
