package recovery

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/test/long"
)

var runs = flag.Int("runs", long.Pick(8, 24), "the number of seeds in TestRandomDeaths")

func TestRandomDeaths(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		*runs = min(*runs, 2)
	}
	for seed := range uint64(*runs) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runWithDeaths(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func runWithDeaths(t *testing.T, random *rand.Rand) {
	size := 3 + random.IntN(6)
	ranks, ctx := newRanks(t, size, newKey(), 0, nil), testContext(t)
	pause := func() time.Duration { return time.Duration(random.IntN(3000)) * time.Microsecond }

	// Low ranks, which lead, are the likeliest to die. Deaths are timed from the start, or from the start or end of a join.
	var survivors []int
	delays := make([]time.Duration, size)
	for i, r := range ranks {
		delays[i] = pause()
		if random.IntN(size+1) <= i || i == size-1 && len(survivors) == 0 {
			survivors = append(survivors, i)
			continue
		}
		moment, delay := random.IntN(3), pause()/3
		doomIf := func(now int) {
			if now == moment {
				time.AfterFunc(delay, r.Close)
			}
		}
		doomIf(0)
		r.wrap = func(join func() error) error {
			doomIf(1)
			defer doomIf(2)
			return join()
		}
	}

	// As in a real job, ranks recover whenever theirs has lost a member.
	var settled atomic.Int32
	each(ranks, ranksExcept(size, nil), func(r *rank) {
		time.Sleep(delays[r.original])
		generation := ranksExcept(size, nil)
		for r.runRecovery(ctx); r.err == nil; r.runRecovery(ctx) {
			assert.Equal(t, renumber(r.table, generation), ranksExcept(len(generation), r.gone))
			generation = r.table
			if slices.Equal(generation, survivors) {
				settled.Add(1)
				return
			}
		}
	})
	assert.Len(t, survivors, int(settled.Load()))
	assertOneJob(t, ranks, survivors)
}
