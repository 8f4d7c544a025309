package tune

import (
	"math"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/sched"
)

const (
	// Turn is how long an algorithm is timed without a break. It is short, so that the next sees the machine at the same speed.
	Turn     = time.Millisecond
	maxCalls = 1 << 15
	// maxGrowth bounds the calls of a turn by those of the last, which may have been quick only because its messages were buffered.
	maxGrowth = 8
)

// A sampler times one algorithm in turns, and keeps the results.
type sampler struct {
	algorithm sched.Algorithm
	calls     int             // in its next turn
	times     []float64       // nanoseconds a call, in each turn
	costs     []time.Duration // how much of the budget each turn took
	gains     []float64       // the default's time over its own, in each round
}

// cost estimates how much of the budget its next turn will take.
func (s *sampler) cost() time.Duration { return median(s.costs[max(len(s.costs)-5, 0):]) }

func (s *sampler) lastTime() float64 { return s.times[len(s.times)-1] }

// lead returns the rounds in which it beat the default by the margin, less all others.
// A count is not swayed by the few rounds in which the machine changed its speed.
func (s *sampler) lead() (rounds int) {
	for _, gain := range s.gains {
		if gain >= margin {
			rounds++
		} else {
			rounds--
		}
	}
	return rounds
}

// run times a turn, and sizes the next. full says that it was long enough to be trusted.
func (s *sampler) run(timer Timer) (full bool, err error) {
	before := timer.Elapsed()
	took, err := timer.Time(s.algorithm, s.calls)
	if err != nil {
		return false, err
	}
	each := float64(max(took, 1)) / float64(s.calls)
	s.times, s.costs = append(s.times, each), append(s.costs, max(timer.Elapsed()-before, took))
	full = took >= Turn/2 || s.calls == maxCalls
	s.calls = int(min(max(math.Round(float64(Turn)/each), float64(s.calls/2), 1), float64(s.calls*maxGrowth), maxCalls))
	return full, nil
}

// warmUp makes one call, which sets up the algorithm's links and schedules. It then finds the length of a turn.
// It reports false if the clock would pass limit before that is done.
func (s *sampler) warmUp(timer Timer, limit time.Duration) (bool, error) {
	first, err := timer.Time(s.algorithm, 1)
	if err != nil {
		return false, err
	}
	for last := first; timer.Elapsed()+max(last, Turn) <= limit; last = s.cost() {
		s.times, s.costs = nil, nil
		if full, err := s.run(timer); full || err != nil {
			return full, err
		}
	}
	return false, nil
}

// median takes the lower of two middle values, since that is the likelier time and the more cautious gain.
func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}
