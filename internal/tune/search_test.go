package tune

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/sched"
)

const us = time.Microsecond

// A fakeMachine has a clock that only its calls move.
type fakeMachine struct {
	candidates []Candidate
	each       map[sched.Algorithm]time.Duration
	spent      map[sched.Algorithm]time.Duration
	now        time.Duration
	setUp      time.Duration // in an algorithm's first call
	noise      func() float64
	left       int // turns before it fails, if positive
}

var errBroken = errors.New("broken")

func machine(times ...time.Duration) *fakeMachine {
	m := &fakeMachine{each: map[sched.Algorithm]time.Duration{}, spent: map[sched.Algorithm]time.Duration{}, noise: func() float64 { return 1 }}
	for i, each := range times {
		m.candidates = append(m.candidates, Candidate{Algorithm: sched.Algorithm(algo.KNomial.Radix(i + 2))})
		m.each[m.candidates[i].Algorithm] = each
	}
	return m
}

// noisy makes turns vary by a twentieth, interrupts one in twenty, and shifts the machine's speed by up to 2.7 times every few.
func (m *fakeMachine) noisy(seed uint64) *fakeMachine {
	random, slowdown := rand.New(rand.NewPCG(seed, 0)), 1.0
	m.noise = func() float64 {
		if random.IntN(4) == 0 {
			slowdown = []float64{1, 1.6, 2.7}[random.IntN(3)]
		}
		factor := slowdown * math.Exp(random.NormFloat64()/20)
		if random.IntN(20) == 0 {
			factor *= 8
		}
		return factor
	}
	return m
}

func (m *fakeMachine) Time(a sched.Algorithm, calls int) (time.Duration, error) {
	m.left--
	if m.left == 0 {
		return 0, errBroken
	}
	took := time.Duration(float64(m.each[a]) * float64(calls) * m.noise())
	if m.spent[a] == 0 && calls > 0 {
		took += m.setUp
	}
	m.spent[a] += took
	m.now += took + 10*us
	return took, nil
}

func (m *fakeMachine) Elapsed() time.Duration { return m.now }

func (m *fakeMachine) search(t *testing.T, budget time.Duration) Result {
	result, err := Search(m, m.candidates, budget, budget)
	require.NoError(t, err)
	return result
}

func TestFindsTheFastestAndReportsAllTimes(t *testing.T) {
	m := machine(12*us, 48*us, 8*us, 9*us)
	m.setUp = 20 * time.Millisecond
	a := func(i int) sched.Algorithm { return m.candidates[i].Algorithm }
	assert.Equal(t, Result{
		Best: a(2), Default: a(0), Gain: 1.5, Timings: []Timing{{a(2), 8 * us}, {a(3), 9 * us}, {a(0), 12 * us}, {a(1), 48 * us}},
	}, m.search(t, time.Minute))
	assert.Less(t, m.spent[a(1)]-m.setUp, (m.spent[a(3)]-m.setUp)/3, "a clear loser gets less time than a close one")
	assert.Less(t, m.now, time.Second, "a settled search ends early")
}

func TestTheDefaultStaysUnlessItIsBeatenByTheMargin(t *testing.T) {
	for challenger, wins := range map[time.Duration]bool{90 * us: true, 92 * us: false, 105 * us: false} {
		result := machine(100*us, challenger).search(t, time.Second)
		assert.Equal(t, wins, result.Best != result.Default, challenger)
		assert.Equal(t, wins, result.Gain > 1, challenger)
		assert.Equal(t, wins, result.ForRule() != sched.Algorithm(algo.Untuned), challenger)
	}
}

func TestALeadThatDoesNotLastIsNotConfirmed(t *testing.T) {
	m := machine(100*us, 50*us)
	m.noise = func() float64 {
		if m.now > 12*Turn {
			m.each[m.candidates[1].Algorithm] = 100 * us
		}
		return 1
	}
	result := m.search(t, time.Second)
	assert.Equal(t, result.Default, result.Best)
}

func TestNoiseNeitherMakesNorHidesAWinner(t *testing.T) {
	const trials, budget = 300, 400 * time.Millisecond
	found, fooled := 0, 0
	for seed := range uint64(trials) {
		times := slices.Repeat([]time.Duration{13 * us}, 12)
		if result := machine(times...).noisy(seed).search(t, budget); result.Best != result.Default {
			fooled++
		}
		times[1+seed%11] = 10 * us
		m := machine(times...).noisy(seed)
		if m.each[m.search(t, budget).Best] == 10*us {
			found++
		}
	}
	assert.Zero(t, fooled, "a winner among equals")
	assert.GreaterOrEqual(t, found, trials*95/100, "a gain of 1.3")
}

func TestTooFewRoundsKeepTheDefault(t *testing.T) {
	result := machine(50*Turn, 10*Turn).search(t, (2+toWin-1)*60*Turn+Turn)
	assert.Equal(t, result.Default, result.Best)
	assert.NotEqual(t, result.Default, result.Timings[0].Algorithm)
}

func TestKeepsToAnyBudget(t *testing.T) {
	for _, each := range []time.Duration{50, 30 * us, 20 * time.Millisecond} {
		for budget := each + Turn; budget < 2*time.Second; budget += budget / 3 {
			m := machine(2*each, 3*each, each, 2*each, 2*each, 2*each, 2*each, 2*each)
			result := m.search(t, budget)
			assert.LessOrEqual(t, m.now, max(budget+budget/20, 2*each+Turn), "calls of %s within %s", each, budget)
			if budget > 100*max(each, Turn) {
				assert.InDelta(t, 2, result.Gain, 0.01, "calls of %s within %s", each, budget)
			}
		}
	}
}

func TestTheBestFewAreTimedEvenPastTheTarget(t *testing.T) {
	m := machine(2000*us, 3000*us, 1000*us, 3000*us, 3000*us, 3000*us)
	result, err := Search(m, m.candidates, 0, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, m.candidates[2].Algorithm, result.Best)
	assert.Len(t, result.Timings, 1+minChallengers)
}

func TestWhatIsExpectedToOverrunIsNotStarted(t *testing.T) {
	m := machine(10*us, 5*us, time.Second)
	m.candidates[2].Expected = time.Second
	assert.Len(t, m.search(t, time.Second).Timings, 2)
}

func TestAFailureEndsTheSearchAtAnyStage(t *testing.T) {
	whole := machine(20*us, 10*us, 30*us)
	whole.search(t, time.Second)
	for turns := 1; turns <= -whole.left; turns++ {
		m := machine(20*us, 10*us, 30*us)
		m.left = turns
		_, err := Search(m, m.candidates, time.Second, time.Second)
		require.ErrorIs(t, err, errBroken)
		require.Zero(t, m.left)
	}
}
