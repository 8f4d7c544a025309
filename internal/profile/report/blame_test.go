package report

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/test/long"
)

// A simulation keeps a clock for each rank, and notes who waits for whom.
type simulation struct {
	clocks []float64
	waited []map[int]float64
	random *rand.Rand
}

const (
	work    = 1e6 // nanoseconds in each step, on average
	latency = 2e4
)

func (s *simulation) noisy(t float64) float64 { return t * (0.7 + 0.6*s.random.Float64()) }

func (s *simulation) receive(rank, from int, sentAt float64) {
	if late := sentAt + s.noisy(latency) - s.clocks[rank]; late > 0 {
		s.waited[rank][from] += late
		s.clocks[rank] += late
	}
}

// round has all ranks send, and then each receive from one.
func (s *simulation) round(from func(rank int) int) {
	sentAt := slices.Clone(s.clocks)
	for rank := range s.clocks {
		s.receive(rank, from(rank), sentAt[from(rank)])
	}
}

var patterns = map[string]func(s *simulation, p int){
	"ring": func(s *simulation, p int) {
		for range p - 1 {
			s.round(func(rank int) int { return (rank + p - 1) % p })
		}
	},
	"recursive doubling": func(s *simulation, p int) {
		for distance := 1; distance < p; distance *= 2 {
			s.round(func(rank int) int { return rank ^ distance })
		}
	},
	"tree": func(s *simulation, p int) {
		for child := p - 1; child > 0; child-- {
			s.receive((child-1)/2, child, s.clocks[child])
		}
		for child := 1; child < p; child++ {
			s.receive(child, (child-1)/2, s.clocks[(child-1)/2])
		}
	},
	// Each send waits for its receiver, so stages before the slow one wait too.
	"pipeline": func(s *simulation, p int) {
		for stage := p - 1; stage > 0; stage-- {
			ready := s.clocks[stage]
			s.receive(stage, stage-1, s.clocks[stage-1])
			s.receive(stage-1, stage, ready)
		}
	},
}

func simulate(pattern string, ranks, steps int, delays map[int]float64) *profile.Job {
	s := simulation{clocks: make([]float64, ranks), random: rand.New(rand.NewPCG(uint64(ranks), uint64(len(delays))))}
	for range ranks {
		s.waited = append(s.waited, map[int]float64{})
	}
	for range steps {
		for rank := range ranks {
			s.clocks[rank] += s.noisy(work) + delays[rank]
		}
		patterns[pattern](&s, ranks)
	}
	job := jobWaiting(s.waited...)
	for rank, clock := range s.clocks {
		job.Ranks[rank].Wall = time.Duration(clock)
	}
	return job
}

func jobWaiting(waited ...map[int]float64) *profile.Job {
	job := &profile.Job{Format: profile.Format, Version: 1, Size: len(waited)}
	for rank, waits := range waited {
		r := profile.Rank{Rank: rank, Host: fmt.Sprint("node", rank/2), State: profile.Closed, Wall: 1000}
		for _, peer := range slices.Sorted(maps.Keys(waits)) {
			r.Peers = append(r.Peers, profile.Peer{Rank: peer, Waited: time.Duration(waits[peer])})
		}
		job.Ranks = append(job.Ranks, r)
	}
	return job
}

func TestPlantedSlowRankIsNamed(t *testing.T) {
	for pattern := range patterns {
		for _, ranks := range []int{2, 4, 16, long.Pick(64, 256)} {
			steps, delay := 20, 3*work
			switch pattern {
			case "pipeline":
				steps = 20 + 4*ranks // the delay spreads by a stage a step
			case "ring":
				delay += float64(ranks) * latency // as much again as the collective takes anyway
			}
			for _, slow := range []int{0, ranks / 3, ranks - 1} {
				verdict := summaryOf(t, simulate(pattern, ranks, steps, map[int]float64{slow: delay})).verdict()
				assert.Contains(t, verdict, fmt.Sprintf("rank %d (node%d)", slow, slow/2), "%s of %d", pattern, ranks)
			}
		}
	}
}

func TestSlowerOfTwoIsNamed(t *testing.T) {
	for pattern := range patterns {
		assert.Contains(t, summaryOf(t, simulate(pattern, 32, 100, map[int]float64{3: 2 * work, 20: 5 * work})).verdict(), "rank 20 ", pattern)
	}
}

func TestNoiseNamesNobody(t *testing.T) {
	for pattern := range patterns {
		for _, ranks := range []int{2, 4, 16, long.Pick(32, 128)} {
			assert.Contains(t, summaryOf(t, simulate(pattern, ranks, 200, nil)).verdict(), "No rank stands out", "%s of %d", pattern, ranks)
		}
	}
}

func TestBlameCrossesALongNoisyRing(t *testing.T) {
	const ranks, slow = 4096, 1234
	random := rand.New(rand.NewPCG(1, 2))
	for _, direction := range []int{1, ranks - 1} {
		waited := make([]map[int]float64, ranks)
		for rank := range waited {
			waited[rank] = map[int]float64{(rank + direction) % ranks: 1000 + 100*random.Float64()}
		}
		waited[slow][(slow+direction)%ranks] = 100
		b := assignBlame(jobWaiting(waited...))
		assert.InEpsilon(t, float64(b.waiting)-100*ranks, float64(b.caused[slow]), 0.1)
	}
}

func TestBlameByHand(t *testing.T) {
	type waits = map[int]float64
	for name, test := range map[string]struct {
		waited []waits
		caused []nanoseconds
	}{
		"a chain":               {[]waits{{}, {0: 100}, {1: 100}}, []nanoseconds{200, 0, 0}},
		"a link with own delay": {[]waits{{}, {0: 40}, {1: 100}, {}}, []nanoseconds{90, 50, 0, 0}},
		"a fork":                {[]waits{{}, {}, {0: 75, 1: 25}, {2: 100}}, []nanoseconds{150, 50, 0, 0}},
		"mutual waiting":        {[]waits{{1: 100}, {0: 90}}, []nanoseconds{0, 10}},
		"a closed cycle":        {[]waits{{1: 100}, {2: 100}, {0: 100}, {4: 10}, {}}, []nanoseconds{0, 0, 0, 0, 10}},
		"a bystander":           {[]waits{{1: 100}, {0: 70}, {}}, []nanoseconds{0, 30, 0}},
		"waiting for oneself":   {[]waits{{0: 100}, {}}, []nanoseconds{0, 0}},
	} {
		caused := assignBlame(jobWaiting(test.waited...)).caused
		for rank, want := range test.caused {
			assert.InDelta(t, float64(want), float64(caused[rank]), 0.01, "%s, rank %d", name, rank)
		}
	}
}

func TestVerdict(t *testing.T) {
	job := jobWaiting(map[int]float64{2: 300}, map[int]float64{0: 300}, nil)
	assert.Equal(t, "The others wait most for rank 2 (node1): 600 ns, 100.0% of all waiting.", summaryOf(t, job).verdict())
	job.Ranks[0].Wall = time.Second
	assert.Equal(t, "No rank stands out as the one that the others wait for. They waited 600 ns in all.", summaryOf(t, job).verdict())
	assert.Equal(t, "No rank stands out: none waited for another.", summaryOf(t, jobWaiting(nil)).verdict())
}

func TestARankThatIsMissingFromTheProfileCanBeBlamed(t *testing.T) {
	job := jobWaiting(map[int]float64{2: 300}, map[int]float64{0: 300}, nil)
	job.Ranks = job.Ranks[:2]
	assert.Contains(t, summaryOf(t, job).verdict(), "rank 2 (host unknown)")
	assert.Contains(t, textOf(t, summaryOf(t, job)), "the cause may lie beyond it")
}
