package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/sched"
)

const (
	fewEntries = 4 // that race even if they overrun the aim
	fewRounds  = 3 // of the heats or of the confirmation, for a median to mean something
	maxRounds  = 200

	margin      = 1.03 // by which the default must be beaten
	hastyMargin = 1.2  // in less than a few rounds
	certainty   = 2.5  // standard errors that make a difference clear
)

// An Entry is an algorithm to race.
type Entry struct {
	Algorithm sched.Algorithm
	Expected  time.Duration // for one call; 0 if that is not known
}

// A Timing is how long one call takes with an algorithm.
type Timing struct {
	Algorithm sched.Algorithm
	Time      time.Duration
}

// A Result is the outcome of a race.
type Result struct {
	Best, Default sched.Algorithm
	Gain          float64  // the default's time over the best's
	Timings       []Timing // fastest first; none if there was no time to compare anything
}

type race struct {
	timer    Timer
	standard *runner   // the default's
	all      []*runner // that have been timed
	live     []*runner // that are still in, best first
	end      time.Duration
}

// Race finds the fastest of the entries, of which the first is the default and the rest are in order of promise.
// It tries to end by the time aim on the timer's clock, and starts nothing that it expects to end after limit.
func Race(timer Timer, entries []Entry, aim, limit time.Duration) (Result, error) {
	r := race{timer: timer}
	standard := entries[0].Algorithm
	result := Result{Best: standard, Default: standard, Gain: 1}
	if err := r.admit(entries, aim, limit); err != nil || len(r.all) < min(len(entries), 2) {
		return result, err
	}
	r.standard, r.live = r.all[0], slices.Clone(r.all)
	r.end = min(max(aim, timer.Elapsed()+fewRounds*costOf(r.live)+r.confirmationCost()), limit)
	if err := r.heats(); err != nil {
		return result, err
	}

	// Each time is taken relative to the default's in the same round, since the machine's speed may have changed.
	relative := map[*runner]float64{}
	for _, runner := range r.all {
		relative[runner] = median(ratios(runner.times, r.standard.times))
	}
	unit := median(r.standard.times)
	if leader := r.live[0]; leader != r.standard {
		gain, wins, err := r.confirm(leader)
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
	for _, runner := range r.all {
		result.Timings = append(result.Timings, Timing{runner.algorithm, time.Duration(math.Ceil(unit * relative[runner]))})
	}
	slices.SortStableFunc(result.Timings, func(a, b Timing) int { return cmp.Compare(a.Time, b.Time) })
	return result, nil
}

// admit runs the first round, with as many entries as there is time for.
func (r *race) admit(entries []Entry, aim, limit time.Duration) error {
	for i, e := range entries {
		if i > 0 {
			// No batch costs less than the wait for all ranks that ends it.
			guess := max(e.Expected, slices.MinFunc(r.all, func(a, b *runner) int { return cmp.Compare(a.cost(), b.cost()) }).cost())
			warmedUp, pair := r.timer.Elapsed()+2*guess, r.all[0].cost()+guess
			if warmedUp+pair > limit || i >= fewEntries && warmedUp+2*(costOf(r.all)+guess)+fewRounds*pair > aim {
				return nil
			}
		}
		next := &runner{algorithm: e.Algorithm, calls: 1}
		if ready, err := next.warmUp(r.timer, limit); !ready {
			return err
		}
		r.all = append(r.all, next)
	}
	return nil
}

func (r *race) confirmationCost() time.Duration { return fewRounds * 2 * r.standard.cost() }

// heats runs rounds until one runner leads clearly, or the rest of the time is needed to confirm the leader.
func (r *race) heats() error {
	reserve := max((r.end-r.timer.Elapsed())/5, r.confirmationCost())
	for rounds := 1; ; rounds++ {
		r.dropLosers()
		left := r.end - reserve - r.timer.Elapsed()
		for len(r.live) > fewEntries-1 && 2*costOf(r.live) > left {
			r.dropLast()
		}
		settled := len(r.live) == 1 || len(r.live) == 2 && r.live[0] != r.standard
		if settled && rounds >= fewRounds || rounds == maxRounds || costOf(r.live) > left {
			return nil
		}
		inOrder := slices.DeleteFunc(slices.Clone(r.all), func(x *runner) bool { return !slices.Contains(r.live, x) })
		if err := r.round(inOrder, rounds); err != nil {
			return err
		}
	}
}

// round times a batch of each runner, in an order that changes so that none always follows the same other.
func (r *race) round(runners []*runner, number int) error {
	// The ranks have drifted apart while they worked out the scores.
	if _, err := r.timer.Time(r.standard.algorithm, 0); err != nil {
		return err
	}
	for i := range runners {
		if number%2 == 1 {
			i = len(runners) - 1 - i
		}
		if _, err := runners[(i+number/2*2)%len(runners)].run(r.timer); err != nil {
			return err
		}
	}
	return nil
}

// rank scores and sorts the live runners, and returns the standard error of a score.
// A score is the median over the rounds of the logarithm of a time, less the mean of those in its round.
func (r *race) rank() float64 {
	rounds := len(r.standard.times)
	means, logTimes := make([]float64, rounds), make([][]float64, len(r.live))
	for i, runner := range r.live {
		logTimes[i] = logs(runner.times)
		for round, t := range logTimes[i] {
			means[round] += t / float64(len(r.live))
		}
	}
	var spread []float64
	for i, runner := range r.live {
		for round, mean := range means {
			logTimes[i][round] -= mean
		}
		runner.score = median(logTimes[i])
		spread = append(spread, deviations(logTimes[i])...)
	}
	slices.SortStableFunc(r.live, func(a, b *runner) int { return cmp.Compare(a.score, b.score) })
	return errorOfMedian(spread, rounds)
}

// dropLosers drops those that are clearly behind the leader, and have lost to it in most rounds.
func (r *race) dropLosers() {
	gap := certainty * math.Sqrt2 * r.rank()
	leader := r.live[0]
	r.live = slices.DeleteFunc(r.live, func(x *runner) bool {
		lost := 0
		for round, t := range x.times {
			if t > leader.times[round] {
				lost++
			}
		}
		// One batch says nothing: it may have been interrupted.
		return x != r.standard && len(x.times) > 1 && x.score-leader.score > gap && 3*lost > 2*len(x.times)
	})
}

func (r *race) dropLast() {
	last := len(r.live) - 1
	if r.live[last] == r.standard {
		last--
	}
	r.live = slices.Delete(r.live, last, last+1)
}

// confirm times the leader against the default afresh, since the best of many owes some of its lead to luck.
// gain is 0 if there was no time for that.
func (r *race) confirm(leader *runner) (gain float64, wins bool, err error) {
	pair := []*runner{r.standard, leader}
	r.standard.times, leader.times = nil, nil
	for rounds := 1; rounds <= maxRounds && r.timer.Elapsed()+costOf(pair) <= r.end; rounds++ {
		if err := r.round(pair, rounds); err != nil {
			return 0, false, err
		}
		gains := ratios(r.standard.times, leader.times)
		gain = median(gains)
		if rounds < fewRounds {
			wins = gain >= hastyMargin
			continue
		}
		doubt := errorOfMedian(deviations(logs(gains)), rounds)
		wins = gain >= hastyMargin || gain >= margin && math.Log(gain) > doubt
		if rounds >= fewRounds*fewRounds && math.Abs(math.Log(gain/margin)) > 2*certainty*doubt {
			break
		}
	}
	return gain, wins, nil
}
