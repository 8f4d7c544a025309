package comm_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

func TestAgreeIsTheAndOfTheSurvivors(t *testing.T) {
	t.Parallel()
	withRanks(t, 4, func(t *testing.T, comms []*comm.Comm) {
		ctx := withinAMinute(t)
		agree := func(dissenter int) {
			replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
				ok, err := c.Agree(ctx, c.Rank() != dissenter)
				assert.Equal(t, dissenter == comm.NoRank, ok)
				return c, err
			})
		}
		agree(comm.NoRank)
		agree(2)
		commtest.Kill(comms[0])
		comms = comms[1:]
		agree(comm.NoRank)
		require.ErrorIs(t, comms[0].Do(ctx, comm.Barrier()), comm.ErrFailed)
		_, err := comms[0].Agree(ctx, true)
		requireError(t, err, comm.ErrInvalid, comm.NoRank, "call Shrink first")
		for i, c := range comms { // one at a time, since it does not wait
			next, gone, err := c.Shrink(ctx)
			require.NoError(t, err)
			t.Cleanup(func() { _ = next.Close() })
			assert.Equal(t, []int{0}, gone)
			comms[i] = next
		}
		replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
			if c.Rank() > 0 {
				ok, err := c.Agree(ctx, true)
				assert.True(t, err == nil && !ok, "a rank that shrinks instead counts as false: %v", err)
			}
			next, _, err := c.Shrink(ctx)
			return next, err
		})
	})
}

// A fuse is a link that loses all that is written to it, from some of the job's writes on. Only its silence shows that.
type fuse struct {
	transport.Link
	writes *atomic.Int64
	blows  map[int64]bool
	blown  bool
}

func (f *fuse) Write(head, body []byte) (int, error) {
	if f.blown = f.blown || f.blows[f.writes.Add(1)]; f.blown {
		return len(head) + len(body), nil
	}
	return f.Link.Write(head, body)
}

// Whichever write is lost, the survivors must not forget a dissent that its rank has heard back before it died.
func TestARankThatDiesWithItsAnswerHadThatOfTheSurvivors(t *testing.T) {
	for lost := range int64(10) {
		synctest.Test(t, func(t *testing.T) {
			blows, writes := map[int64]bool{}, new(atomic.Int64)
			links := linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return &fuse{Link: l, writes: writes, blows: blows} })
			ctx, comms := local(t, 2, comm.WithTransports(links), comm.WithLogger(nil), comm.WithSilenceLimit(time.Second))
			requireUsable(ctx, t, comms)
			synctest.Wait()
			blows[writes.Load()+1+lost/2] = true
			dissenter := int(lost % 2)
			replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
				ok, err := c.Agree(ctx, c.Rank() != dissenter)
				assert.False(t, ok, "write %d", lost/2)
				if c.Rank() == dissenter {
					commtest.Kill(c)
				}
				_ = c.Close() // the other may be waiting for this rank to recover or go
				return c, err
			})
		})
	}
}

// Links fall silent at random writes, in agreements and recoveries too, and a rank dies just after it has committed a step.
func TestEveryRankCommitsTheSameSteps(t *testing.T) {
	for seed := range uint64(long.Pick(15, 1000)) {
		synctest.Test(t, func(t *testing.T) {
			const steps = 8
			random, blows, writes := rand.New(rand.NewPCG(seed, 0)), map[int64]bool{}, new(atomic.Int64)
			for range 5 {
				blows[1+random.Int64N(400)] = true
			}
			links := linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return &fuse{Link: l, writes: writes, blows: blows} })
			ctx, comms := local(t, 5, comm.WithTransports(links), comm.WithLogger(nil), comm.WithSilenceLimit(time.Second))
			var history sync.Map
			var attempts atomic.Int64
			death := random.IntN(5 * steps)
			replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
				var state []int64 // an attempt that differs from all others, for each step
				first, commits := c.Rank(), 0
				ctx, die := context.WithCancel(ctx)
				defer die()
				last, err := comm.Elastic{
					State: &state,
					Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
						state = append(state, attempts.Add(1))
						return len(state) == steps, c.Do(ctx, comm.Broadcast(state[len(state)-1:], 0))
					},
					Committed: func(*comm.Comm) {
						earlier, _ := history.LoadOrStore(commits, state[commits])
						assert.True(t, earlier == state[commits] && len(state) == commits+1, "seed %d, step %d", seed, commits)
						if commits++; death == first*steps+commits-1 {
							die()
						}
					},
				}.Run(ctx, c)
				if ctx.Err() != nil {
					return last, nil
				}
				assert.Equal(t, steps, commits, "seed %d", seed)
				return last, err
			})
		})
	}
}
