package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/sched"
)

const (
	margin    = 1.1 // by which a challenger must beat the default to win a round
	toWin     = 8   // the lead, in rounds, at which it replaces the default
	toLose    = -4  // and at which it drops out
	maxRounds = 30  // of either stage

	minChallengers = 3 // are timed even if that overruns the target
	minRounds      = 3 // for a median to mean something
	perDefault     = 2 // challengers share a turn of the default; with more, the machine's speed would change in between
)

// A Candidate is an algorithm to time.
type Candidate struct {
	Algorithm sched.Algorithm
	Expected  time.Duration // for one call; 0 if that is not known
}

// A Timing is how long one call takes with an algorithm.
type Timing struct {
	Algorithm sched.Algorithm
	Time      time.Duration
}

// A Result is the outcome of a search.
type Result struct {
	Best, Default sched.Algorithm
	Gain          float64  // the default's time over the best's
	Timings       []Timing // fastest first; none if there was no time to compare anything
}

// ForRule returns the algorithm that a rule should name. A default is not named, since at the rule's other sizes,
// and for other reductions, the default may be another.
func (r Result) ForRule() sched.Algorithm {
	if r.Best == r.Default {
		return sched.Algorithm(algo.Untuned)
	}
	return r.Best
}

// A search compares a challenger only with a turn of the default next to its own, since the machine's speed
// changes by more than algorithms differ. It has two stages: one picks a finalist, and the other tries that afresh.
type search struct {
	timer       Timer
	order       *rand.Rand // has the same seed on every rank
	baseline    *sampler   // of the default
	challengers []*sampler
}

// Search finds whether any candidate clearly beats the first, which is the default. The rest are in order from the most promising.
// It tries to end when the timer's clock reads target, and starts nothing that it expects to end after limit.
func Search(timer Timer, candidates []Candidate, target, limit time.Duration) (Result, error) {
	standard := candidates[0].Algorithm
	result := Result{Best: standard, Default: standard, Gain: 1}
	s := search{timer: timer, order: rand.New(rand.NewPCG(1, 1)), baseline: &sampler{algorithm: standard, calls: 1}}
	if ready, err := s.baseline.warmUp(timer, limit); !ready {
		return result, err
	}
	if err := s.admit(candidates[1:], target, limit); err != nil {
		return result, err
	}
	finalist, err := s.eliminate(target, limit)
	if err != nil {
		return result, err
	}
	if finalist != nil {
		if err := s.confirm(finalist, limit); err != nil {
			return result, err
		}
	}

	unit := median(s.baseline.times)
	for _, c := range s.challengers {
		if len(c.gains) > 0 {
			result.Timings = append(result.Timings, Timing{c.algorithm, time.Duration(math.Ceil(unit / median(c.gains)))})
		}
	}
	if len(result.Timings) > 0 || len(candidates) == 1 {
		result.Timings = slices.Insert(result.Timings, 0, Timing{standard, time.Duration(math.Ceil(unit))})
	}
	slices.SortStableFunc(result.Timings, func(a, b Timing) int { return cmp.Compare(a.Time, b.Time) })
	if finalist != nil && finalist.lead() >= toWin {
		result.Best, result.Gain = finalist.algorithm, median(finalist.gains)
	}
	return result, nil
}

// admit warms up as many challengers as there is time for.
func (s *search) admit(candidates []Candidate, target, limit time.Duration) error {
	for i, c := range candidates {
		guess := max(c.Expected, s.baseline.cost())
		warmedUp := s.timer.Elapsed() + 2*guess
		if warmedUp+guess+s.baseline.cost() > limit ||
			i >= minChallengers && warmedUp+minRounds*(s.cost(s.challengers...)+guess)+s.reserve() > target {
			return nil
		}
		next := &sampler{algorithm: c.Algorithm, calls: 1}
		if ready, err := next.warmUp(s.timer, limit); !ready {
			return err
		}
		s.challengers = append(s.challengers, next)
	}
	return nil
}

// reserve estimates the time that a finalist needs, if it loses a round or two.
func (s *search) reserve() time.Duration { return 3 * toWin * s.baseline.cost() }

// cost estimates the time of a round.
func (s *search) cost(challengers ...*sampler) (sum time.Duration) {
	for i, c := range challengers {
		sum += c.cost()
		if i%perDefault == 0 {
			sum += s.baseline.cost()
		}
	}
	return sum
}

// round gives each challenger a turn, and a gain. The order is shuffled, so that none always follows the same other.
func (s *search) round(challengers ...*sampler) error {
	for few := range slices.Chunk(s.shuffled(challengers), perDefault) {
		for _, each := range s.shuffled(append(few, s.baseline)) {
			if _, err := each.run(s.timer); err != nil {
				return err
			}
		}
		for _, c := range few {
			c.gains = append(c.gains, s.baseline.lastTime()/c.lastTime())
		}
	}
	return nil
}

func (s *search) shuffled(samplers []*sampler) (all []*sampler) {
	for _, i := range s.order.Perm(len(samplers)) {
		all = append(all, samplers[i])
	}
	return all
}

// eliminate returns the most promising challenger, or nil if all have dropped out.
func (s *search) eliminate(target, limit time.Duration) (*sampler, error) {
	remaining := slices.Clone(s.challengers)
	end := min(max(target-s.reserve(), s.timer.Elapsed()+minRounds*s.cost(remaining...)), limit-s.reserve())
	for rounds := 0; len(remaining) > 1 && rounds < maxRounds && s.timer.Elapsed()+s.cost(remaining...) <= limit; rounds++ {
		if err := s.round(remaining...); err != nil {
			return nil, err
		}
		remaining = slices.DeleteFunc(remaining, func(c *sampler) bool { return c.lead() <= toLose })
		slices.SortStableFunc(remaining, func(a, b *sampler) int { return cmp.Compare(median(b.gains), median(a.gains)) })
		for len(remaining) > 1 && s.timer.Elapsed()+2*s.cost(remaining...) > end {
			remaining = remaining[:len(remaining)-1]
		}
	}
	if len(remaining) == 0 {
		return nil, nil
	}
	return remaining[0], nil
}

// confirm forgets the finalist's rounds, since the best of many owes some of its lead to luck, and plays new ones until they decide.
func (s *search) confirm(finalist *sampler, limit time.Duration) error {
	finalist.gains = nil
	for len(finalist.gains) < maxRounds && s.timer.Elapsed()+s.cost(finalist) <= limit {
		if err := s.round(finalist); err != nil {
			return err
		}
		if lead := finalist.lead(); lead >= toWin || lead <= toLose {
			break
		}
	}
	return nil
}
