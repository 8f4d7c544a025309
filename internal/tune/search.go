package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/sched"
)

const (
	minCandidates = 4 // are timed even if that overruns the target
	minRounds     = 3 // of the elimination or of the confirmation, for a median to mean something
	maxRounds     = 200

	margin     = 1.03 // by which the default must be beaten
	wideMargin = 1.2  // wins at once, whatever the noise and however few the rounds
	certainty  = 2.5  // standard errors that make a difference clear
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

// A search times the candidates in rounds, a batch of each in every round, so that a drift in the machine's speed affects all alike.
// It has three stages: the first round, the elimination of slow candidates, and the confirmation of the leader against the default.
type search struct {
	timer     Timer
	baseline  *sampler   // of the default, which is never eliminated
	all       []*sampler // that have been timed
	remaining []*sampler // that have not been eliminated, best first
	end       time.Duration
}

// Search finds the fastest of the candidates. The first is the default, and the rest are in order from the most promising.
// It tries to end when the timer's clock reads target, and starts nothing that it expects to end after limit.
func Search(timer Timer, candidates []Candidate, target, limit time.Duration) (Result, error) {
	s := search{timer: timer}
	baseline := candidates[0].Algorithm
	result := Result{Best: baseline, Default: baseline, Gain: 1}
	if err := s.firstRound(candidates, target, limit); err != nil || len(s.all) < min(len(candidates), 2) {
		return result, err
	}
	s.baseline, s.remaining = s.all[0], slices.Clone(s.all)
	s.end = min(max(target, timer.Elapsed()+minRounds*costOf(s.remaining)+s.confirmationCost()), limit)
	if err := s.eliminate(); err != nil {
		return result, err
	}

	// Each time is taken relative to the default's in the same round, since the machine's speed may have changed.
	relative := map[*sampler]float64{}
	for _, each := range s.all {
		relative[each] = median(ratios(each.times, s.baseline.times))
	}
	unit := median(s.baseline.times)
	if leader := s.remaining[0]; leader != s.baseline {
		gain, wins, err := s.confirm(leader)
		if err != nil {
			return result, err
		}
		if gain > 0 {
			relative[leader] = 1 / gain
		}
		if wins {
			result.Best, result.Gain = leader.algorithm, gain
		}
	}
	for _, each := range s.all {
		result.Timings = append(result.Timings, Timing{each.algorithm, time.Duration(math.Ceil(unit * relative[each]))})
	}
	slices.SortStableFunc(result.Timings, func(a, b Timing) int { return cmp.Compare(a.Time, b.Time) })
	return result, nil
}

// firstRound warms up and times as many candidates as there is time for.
func (s *search) firstRound(candidates []Candidate, target, limit time.Duration) error {
	for i, c := range candidates {
		if i > 0 {
			// Every batch ends with an allreduce, so guess no less than the cheapest batch so far.
			guess := max(c.Expected, slices.MinFunc(s.all, func(a, b *sampler) int { return cmp.Compare(a.cost(), b.cost()) }).cost())
			warmedUp, pair := s.timer.Elapsed()+2*guess, s.all[0].cost()+guess
			if warmedUp+pair > limit || i >= minCandidates && warmedUp+2*(costOf(s.all)+guess)+minRounds*pair > target {
				return nil
			}
		}
		next := &sampler{algorithm: c.Algorithm, calls: 1}
		if ready, err := next.warmUp(s.timer, limit); !ready {
			return err
		}
		s.all = append(s.all, next)
	}
	return nil
}

func (s *search) confirmationCost() time.Duration { return minRounds * 2 * s.baseline.cost() }

// eliminate runs rounds until one candidate leads clearly, or the rest of the time is needed to confirm the leader.
func (s *search) eliminate() error {
	reserve := max((s.end-s.timer.Elapsed())/5, s.confirmationCost())
	for rounds := 1; ; rounds++ {
		s.dropLosers()
		left := s.end - reserve - s.timer.Elapsed()
		for len(s.remaining) > minCandidates-1 && 2*costOf(s.remaining) > left {
			s.dropLast()
		}
		settled := len(s.remaining) == 1 || len(s.remaining) == 2 && s.remaining[0] != s.baseline
		if settled && rounds >= minRounds || rounds == maxRounds || costOf(s.remaining) > left {
			return nil
		}
		inOrder := slices.DeleteFunc(slices.Clone(s.all), func(x *sampler) bool { return !slices.Contains(s.remaining, x) })
		if err := s.round(inOrder, rounds); err != nil {
			return err
		}
	}
}

// round times a batch of each sampler, in an order that changes so that none always follows the same other.
func (s *search) round(samplers []*sampler, number int) error {
	// An empty batch is a barrier: the ranks have drifted apart while they worked out the scores.
	if _, err := s.timer.Time(s.baseline.algorithm, 0); err != nil {
		return err
	}
	for i := range samplers {
		if number%2 == 1 {
			i = len(samplers) - 1 - i
		}
		if _, err := samplers[(i+number/2*2)%len(samplers)].run(s.timer); err != nil {
			return err
		}
	}
	return nil
}

// sortByScore scores and sorts the remaining candidates, and returns the standard error of a score.
// A score is the median over the rounds of the logarithm of a time, less the mean of those in its round.
func (s *search) sortByScore() float64 {
	rounds := len(s.baseline.times)
	means, logTimes := make([]float64, rounds), make([][]float64, len(s.remaining))
	for i, each := range s.remaining {
		logTimes[i] = logs(each.times)
		for round, t := range logTimes[i] {
			means[round] += t / float64(len(s.remaining))
		}
	}
	var spread []float64
	for i, each := range s.remaining {
		for round, mean := range means {
			logTimes[i][round] -= mean
		}
		each.score = median(logTimes[i])
		spread = append(spread, deviations(logTimes[i])...)
	}
	slices.SortStableFunc(s.remaining, func(a, b *sampler) int { return cmp.Compare(a.score, b.score) })
	return errorOfMedian(spread, rounds)
}

// dropLosers drops those that are clearly behind the leader, and have lost to it in most rounds.
func (s *search) dropLosers() {
	gap := certainty * math.Sqrt2 * s.sortByScore()
	leader := s.remaining[0]
	s.remaining = slices.DeleteFunc(s.remaining, func(x *sampler) bool {
		lost := 0
		for round, t := range x.times {
			if t > leader.times[round] {
				lost++
			}
		}
		// One batch is no evidence, since it may have been interrupted.
		return x != s.baseline && len(x.times) > 1 && x.score-leader.score > gap && 3*lost > 2*len(x.times)
	})
}

func (s *search) dropLast() {
	last := len(s.remaining) - 1
	if s.remaining[last] == s.baseline {
		last--
	}
	s.remaining = slices.Delete(s.remaining, last, last+1)
}

// confirm times the leader against the default afresh, since the best of many owes some of its lead to luck.
// gain is 0 if there was no time for that.
func (s *search) confirm(leader *sampler) (gain float64, wins bool, err error) {
	pair := []*sampler{s.baseline, leader}
	s.baseline.times, leader.times = nil, nil
	for rounds := 1; rounds <= maxRounds && s.timer.Elapsed()+costOf(pair) <= s.end; rounds++ {
		if err := s.round(pair, rounds); err != nil {
			return 0, false, err
		}
		gains := ratios(s.baseline.times, leader.times)
		gain = median(gains)
		if rounds < minRounds {
			wins = gain >= wideMargin
			continue
		}
		stdErr := errorOfMedian(deviations(logs(gains)), rounds)
		wins = gain >= wideMargin || gain >= margin && math.Log(gain) > stdErr
		if rounds >= minRounds*minRounds && math.Abs(math.Log(gain/margin)) > 2*certainty*stdErr {
			break
		}
	}
	return gain, wins, nil
}
