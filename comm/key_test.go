package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
)

func keyedSum(key string, values ...int) comm.Call {
	return comm.AllReduce(values, values, op.Sum).Key(key)
}

// checkSum makes an allreduce whose result tells which call it was paired with.
func checkSum(ctx context.Context, c *comm.Comm, id, length int, modify func(comm.Call) comm.Call) error {
	buf := slices.Repeat([]int{id<<16 + c.Rank()}, length)
	if err := c.Do(ctx, modify(comm.AllReduce(buf, buf, op.Sum))); err != nil {
		return err
	}
	if want := c.Size()*id<<16 + c.Size()*(c.Size()-1)/2; slices.Min(buf) != want || slices.Max(buf) != want {
		return fmt.Errorf("call %d gave %d, not %d", id, buf[0], want)
	}
	return nil
}

// reduceFromGoroutines uses each of some keys step after step, on goroutines that start in a random order and never wait
// for each other. Calls with no key go on beside them.
func reduceFromGoroutines(keys, steps int) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, c *comm.Comm) error {
		var group errgroup.Group
		for _, key := range rand.New(rand.NewPCG(uint64(c.Rank()), 0)).Perm(keys + 1) {
			modify, length := func(call comm.Call) comm.Call { return call.Key(fmt.Sprint("layer ", key)) }, 1+key%2
			switch key {
			case keys:
				modify = func(call comm.Call) comm.Call { return call }
			case 0:
				length = 40_000
			}
			group.Go(func() (err error) {
				for step := 0; step < steps && err == nil; step++ {
					err = checkSum(ctx, c, key*steps+step, length, modify)
				}
				return err
			})
		}
		return group.Wait()
	}
}

func TestKeyedCollectivesPairUpInAnyOrder(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		commtest.Run(t, 3, reduceFromGoroutines(24, long.Pick(6, 200)), transport)
	})
	for _, ranks := range []int{1, 2, long.Pick(11, 80)} { // the tree has more than one level from 10 on
		commtest.Run(t, ranks, reduceFromGoroutines(8, 3))
	}
}

func TestMoreKeysMayWaitThanCreditCovers(t *testing.T) {
	const keys = 4000
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		calls, sums, want := make([]comm.Call, keys), make([]int, keys), make([]int, keys)
		for i := range calls {
			sums[i], want[i] = i, 2*i
			calls[i] = keyedSum(strings.Repeat("k", 1000)+fmt.Sprint(i), sums[i:i+1]...)
		}
		var err error
		if c.Rank() == 0 { // only once the other rank has given all its keys
			slices.Reverse(calls)
			err = errors.Join(c.Do(ctx, comm.Barrier()), c.Do(ctx, calls[0]), c.Do(ctx, calls[1:]...))
		} else {
			request := c.Start(ctx, calls...)
			err = errors.Join(c.Do(ctx, comm.Barrier()), request.Wait())
		}
		assert.True(t, slices.Equal(want, sums))
		return err
	})
}

func TestAFailureAmidKeyedCallsReachesAllAndSparesTheWorld(t *testing.T) {
	for seed := range long.Pick(6, 120) {
		commtest.Run(t, 3, func(ctx context.Context, world *comm.Comm) error {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			var group errgroup.Group
			group.Go(func() error { return reduceFromGoroutines(6, math.MaxInt16)(ctx, c) })
			for i := 0; i < seed%20 && err == nil; i++ {
				err = c.Do(ctx, comm.Barrier().Key("pace"))
			}
			if c.Rank() == seed%3 {
				c.Abort(nil)
			}
			if err := group.Wait(); !errors.Is(err, comm.ErrAborted) && (c.Rank() != seed%3 || !errors.Is(err, comm.ErrClosed)) { // Abort closes it too
				return fmt.Errorf("the calls ended with %w", err)
			}
			return errors.Join(c.Close(), reduceFromGoroutines(2, 1)(ctx, world))
		})
	}
}

func TestEveryKindOfCollectiveTakesAKey(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, world *comm.Comm) error {
		c, err := world.Split(ctx, 0, -world.Rank())
		if err != nil {
			return err
		}
		rank := c.Rank()
		var gathered, exchanged comm.Inbox[int]
		root, all, sum, list := []int{rank}, make([]int, 3), []int{rank}, [][]int{{rank}, {1, 2}}
		calls := []comm.Call{
			comm.Barrier().Key(""),
			comm.BarrierID(4).Key("\xff\x00"),
			comm.Broadcast(root, 2).Key(strings.Repeat("k", comm.MaxKey)),
			comm.AllGather(all, []int{rank}).Key(strings.Repeat("k", comm.MaxKey-1) + "l"),
			comm.AllReduce(sum, sum, op.Sum).Key("sync").Sync(comm.AllSync, comm.AllSync),
			comm.AllReduce(list, list, op.Sum).Key("list"),
			gathered.AllGather(make([]int, rank)).Key("inbox"),
			exchanged.Exchange([]int{(rank + 1) % 3}, [][]int{{rank}}).Key("sparse"),
		}
		rand.New(rand.NewPCG(uint64(rank), 1)).Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
		err = c.Do(ctx, calls...)
		assert.Equal(t, [][]int{{2}, {0, 1, 2}, {3}, {3}, {3, 6}, {0, 0, 0}, {(rank + 2) % 3}}, [][]int{root, all, sum, list[0], list[1], gathered.Data, exchanged.Data})
		return errors.Join(err, c.Close())
	})
}

func TestPreparedKeyedCollectivesNeedNoOrder(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		a, b := []int{1}, []int{10}
		calls := []comm.Call{keyedSum("a", a...), keyedSum("b", b...)}
		prepared, err := c.Prepare(calls[c.Rank()], calls[1-c.Rank()])
		for i := 0; i < 3 && err == nil; i++ {
			err = prepared.Do(ctx)
		}
		assert.Equal(t, []int{8, 80}, slices.Concat(a, b))
		return err
	})
}

func TestAKeyThatWaitsHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 3)
		values := [][]int{{1}, {2}, {3}}
		early := comm.Requests{comms[0].Start(ctx, keyedSum("slow", values[0]...)), comms[2].Start(ctx, keyedSum("slow", values[2]...))}
		passTime(10 * time.Second)
		require.Equal(t, make([]error, 3), onAll(ctx, comms, func(int) comm.Call { return keyedSum("quick", 1) }))
		requireUsable(ctx, t, comms)
		assert.False(t, isDone(early[0]) || isDone(early[1]))
		require.NoError(t, errors.Join(comms[1].Do(ctx, keyedSum("slow", values[1]...)), early.WaitAll()))
		assert.Equal(t, [][]int{{6}, {6}, {6}}, values)
	})
}

func TestRanksThatGiveOneKeyToDifferentCallsGetAMismatch(t *testing.T) {
	for name, other := range map[string]func() comm.Call{
		"allreduce of 2 int64 with sum": func() comm.Call { return keyedSum("bias", 1, 2) },
		"barrier":                       func() comm.Call { return comm.Barrier().Key("bias") },
		"broadcast of 1 int64, root 0":  func() comm.Call { return comm.Broadcast([]int{1}, 0).Key("bias") },
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			ctx, comms := local(t, 3)
			waiting := comms[0].Start(ctx, keyedSum("other", 1))
			errs := requireDisagreement(ctx, t, comms, func(rank int) comm.Call {
				if rank == 1 {
					return other()
				}
				return keyedSum("bias", 1)
			})
			require.ErrorContains(t, errs[0], `allreduce of 1 int64 with sum, key "bias" on rank`)
			require.ErrorContains(t, errs[0], name+`, key "bias" on rank 1`)
			require.ErrorIs(t, waiting.Wait(), comm.ErrMismatch)
		})
	}
}

func TestAKeyThatWaitsHidesNoMismatchThatSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		waiting := comm.Requests{comms[0].Start(ctx, keyedSum("a", 1)), comms[1].Start(ctx, keyedSum("b", 1))}
		for _, err := range onAll(ctx, comms, func(rank int) comm.Call { return comm.Broadcast([]int{1}, 1-rank).Key("c") }) {
			require.ErrorIs(t, err, comm.ErrMismatch)
			require.NotErrorIs(t, ctx.Err(), context.DeadlineExceeded)
		}
		require.ErrorIs(t, waiting.WaitAll(), comm.ErrMismatch)
	})
}

func TestMisuseOfAKeyFailsEveryRank(t *testing.T) {
	for want, test := range map[string]struct {
		calls []comm.Call
		kind  error
	}{
		`gave the key "w" to two calls at once`:  {[]comm.Call{keyedSum("w", 1), keyedSum("w", 2)}, comm.ErrMismatch},
		`its allreduce with key "w": invalid`:    {[]comm.Call{comm.AllReduce([]int{1}, []int{1, 2}, op.Sum).Key("w")}, comm.ErrInvalid},
		"has 1025 bytes; give one of at most 10": {[]comm.Call{keyedSum(strings.Repeat("w", comm.MaxKey+1), 1)}, comm.ErrInvalid},
	} {
		runInVirtualTime(t, want, func(t *testing.T) {
			ctx, comms := local(t, 3)
			others := comm.Requests{comms[0].Start(ctx, keyedSum("x", 1)), comms[2].Start(ctx, keyedSum("w", 1))}
			err := comms[1].Do(ctx, test.calls...)
			require.ErrorIs(t, err, test.kind)
			require.ErrorIs(t, err, comm.ErrFailed)
			requireError(t, others.WaitAll(), comm.ErrFailed, 1, want)
		})
	}
	ctx, comms := local(t, 1)
	requireAllRefused(ctx, t, comms, map[string]comm.Call{"only collectives have keys": comm.Send([]int{1}, 0, 0).Key("w")})
}

func TestAStallNamesTheKeyAndTheRanksThatHaveNotGivenIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, logs := warnings()
		ctx, comms := local(t, 12, logger, comm.WithStallWarning(time.Second))
		var requests comm.Requests
		for rank, c := range comms {
			if rank == 10 {
				requests = append(requests, c.Start(ctx, keyedSum("weight", 1)))
			} else if rank != 0 {
				requests = append(requests, c.Start(ctx, keyedSum("weights", 1)))
			}
		}
		passTime(2 * time.Second)
		require.Equal(t, 1, logs.Len())
		fields := logs.All()[0].ContextMap()
		assert.Equal(t, `allreduce of 1 int64 with sum, key "weights"`, fields["call"])
		assert.Equal(t, "ranks 0, 10", fields["absent"])
		assert.Equal(t, []any{"rank 0: none", `rank 10: waiting with key "weight"`, `ranks 1-9, 11: waiting with key "weights"`}, fields["lastCalls"])
		comms[0].Abort(nil)
		require.ErrorIs(t, requests.WaitAll(), comm.ErrAborted)
	})
}

func TestADeadlineNamesTheKeyAndTheRanksThatHaveNotGivenIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 4)
		require.Equal(t, make([]error, 4), onAll(ctx, comms, func(int) comm.Call { return keyedSum("w", 1) }))
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		others := comm.Requests{comms[0].Start(ctx, keyedSum("w", 1)), comms[1].Start(ctx, keyedSum("w", 1))}
		requireError(t, comms[3].Do(short, keyedSum("w", 1)), context.DeadlineExceeded, 2, `rank 2 had not arrived (key "w")`)
		requireError(t, others.WaitAll(), comm.ErrAborted, 2, `(key "w")`)
	})
}

func TestARankThatGoesFailsTheCallsThatWaitForItsKey(t *testing.T) {
	ways := map[string]func(world, c *comm.Comm){
		"closes the world": func(world, _ *comm.Comm) { _ = world.Close() },
		"closes":           func(_, c *comm.Comm) { _ = c.Close() },
		"dies":             func(world, _ *comm.Comm) { commtest.Kill(world) },
	}
	for name, leave := range ways {
		for _, gone := range []int{0, 2} {
			for _, first := range []bool{false, true} {
				runInVirtualTime(t, fmt.Sprint("rank ", gone, " ", name, " ", first), func(t *testing.T) {
					ctx, world := local(t, 3)
					comms := dupAll(ctx, t, world)
					if first {
						leave(world[gone], comms[gone])
						passTime(10 * time.Millisecond)
					}
					requests := comm.Requests{comms[1].Start(ctx, keyedSum("w", 1)), comms[2-gone].Start(ctx, keyedSum("w", 1))}
					synctest.Wait()
					leave(world[gone], comms[gone])
					for _, r := range requests {
						requireError(t, r.Wait(), comm.ErrPeerLost, gone)
					}
				})
			}
		}
	}
}

func TestClosingDropsACallThatWaitsForItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, world := local(t, 2)
		comms := dupAll(ctx, t, world)
		own, other := comms[1].Start(ctx, keyedSum("a", 1)), comms[0].Start(ctx, keyedSum("b", 1))
		synctest.Wait()
		requireError(t, comms[1].Close(), comm.ErrClosed, 0, `key "a"`)
		require.ErrorIs(t, own.Wait(), comm.ErrClosed)
		requireError(t, other.Wait(), comm.ErrPeerLost, 1, `during allreduce with key "a"`)
		requireUsable(ctx, t, world)
	})
}

func TestARankMayCloseAsSoonAsItsKeyedCallIsOver(t *testing.T) {
	for range long.Pick(3, 60) {
		commtest.Run(t, 11, func(ctx context.Context, world *comm.Comm) error {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			return errors.Join(c.Do(ctx, comm.Gather(make([]int, 11), []int{1}, 10).Key("last")), c.Close())
		})
	}
}

func TestKeysThatAreOverTakeNoMemory(t *testing.T) {
	ctx, comms := local(t, 2)
	heapAfter := func(round int) int {
		for i := range 600 {
			require.Equal(t, make([]error, 2), onAll(ctx, comms, func(int) comm.Call { return comm.Barrier().Key(fmt.Sprintf("%1000d %d", round, i)) }))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heapAfter(0)
	assert.Less(t, heapAfter(1)-before, 300<<10)
}
