//go:build linux

package soak

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/test/long"
)

var faultsInAll = flag.Int("faults", long.Pick(6, 200), "how many faults the elastic jobs are to have in all")

const faultsPerJob = 50

// elasticFaults are the kinds of fault, each as often as it is to happen.
var elasticFaults = slices.Concat(
	slices.Repeat([]string{"kill"}, 12), slices.Repeat([]string{"kill a newcomer"}, 4), []string{"give up", "give up", "be late", "stop", "partition"})

// disturb brings about a few faults so close together that the later ones meet a recovery or a join. It returns their kinds,
// and whether the job may have lost its quorum by them.
func (j *elasticJob) disturb(random *rand.Rand) (kinds []string, fatal bool) {
	victims := random.Perm(len(j.slots))[:len(j.slots)/2]
	var stopped []*worker
	var blocked blockage
	for i := range 1 + random.IntN(3) {
		j.wait(time.Duration(random.IntN(1<<random.IntN(8))) * time.Millisecond)
		kind, w := elasticFaults[random.IntN(len(elasticFaults))], j.slots[victims[i%len(victims)]]
		newest := j.all[len(j.all)-1]
		switch {
		case kind == "kill a newcomer" && newest.last.Step == 0 && !newest.killed:
			newest.signal(syscall.SIGKILL)
		case kind == "give up" && w.last.Step > 0:
			w.signal(giveUp)
		case kind == "be late" && w.last.Step > 0:
			w.signal(beLate)
		case kind == "stop":
			w.signal(syscall.SIGSTOP)
			stopped = append(stopped, w)
		case kind == "partition" && j.hosts > 1 && j.joinAddress && blocked == "":
			blocked = blockages[random.IntN(len(blockages))]
			j.wrong = cmp.Or(j.wrong, j.network.set(blocked, true))
		case w.killed:
			continue
		default:
			kind = "kill"
			w.signal(syscall.SIGKILL)
		}
		kinds = append(kinds, kind)
	}
	if len(stopped) > 0 || blocked != "" {
		j.wait(time.Duration(random.IntN(4000)) * time.Millisecond)
	}
	for _, w := range stopped {
		w.signal(syscall.SIGCONT)
	}
	if blocked != "" {
		j.wrong = cmp.Or(j.wrong, j.network.set(blocked, false))
	}
	return kinds, blocked != ""
}

// TestElasticSoak keeps jobs at their size while their ranks are killed, stopped, late and cut off.
func TestElasticSoak(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	done, total, steps, beaten := map[string]int{}, 0, 0, 0
	count := func(kinds []string) (more bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, kind := range kinds {
			done[kind]++
		}
		total += len(kinds)
		return total < *faultsInAll && !t.Failed()
	}
	var running errgroup.Group
	running.SetLimit(min(max(*atOnce, 1), 1+*faultsInAll/faultsPerJob))
	for seed := *firstSeed; count(nil); seed++ {
		running.Go(func() error {
			if !count(nil) {
				return nil
			}
			random, hosts := rand.New(rand.NewPCG(seed, 1)), 1
			if seed%4 < 2 && noNetworks() == nil {
				hosts = 2
			}
			j, err := startElastic(3+random.IntN(4), hosts, seed%2 == 1)
			var kinds []string
			whole, fatal := err == nil && j.awaitWhole(), false
			for own := 0; whole && own < faultsPerJob && count(nil); own += len(kinds) {
				kinds, fatal = j.disturb(random)
				count(kinds)
				whole = j.awaitWhole()
			}
			if err = cmp.Or(err, j.end(whole)); err != nil || !whole && !fatal {
				t.Errorf("seed %d, after %q: %v\n%s", seed, kinds, cmp.Or(err, errors.New("the job has ended")), j.transcript())
			}
			mu.Lock()
			defer mu.Unlock()
			if steps += len(j.history); !whole {
				beaten++
			}
			return nil
		})
	}
	require.NoError(t, running.Wait())
	fmt.Printf("%d faults in %d committed steps: %v; %d jobs lost their quorum in a partition\n", total, steps, done, beaten)
}

// BenchmarkReplacement gives the time from the kill of one of 8 ranks on a host until each has committed a step of all 8, which takes 10 ms.
func BenchmarkReplacement(b *testing.B) {
	j, err := startElastic(8, 1, true)
	var times []time.Duration
	for whole := err == nil && j.awaitWhole(); whole && b.Loop(); {
		began := time.Now()
		j.slots[len(times)%len(j.slots)].signal(syscall.SIGKILL)
		whole = j.awaitWhole()
		times = append(times, time.Since(began))
	}
	require.NoError(b, cmp.Or(err, j.end(true)))
	slices.Sort(times)
	b.ReportMetric(1e3*times[len(times)/2].Seconds(), "median-ms")
	b.ReportMetric(1e3*times[len(times)-1].Seconds(), "worst-ms")
}
