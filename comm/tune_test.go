package comm_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func onEachRank(comms []*comm.Comm, f func(c *comm.Comm) error) []error {
	errs := make([]error, len(comms))
	var ranks sync.WaitGroup
	for rank, c := range comms {
		ranks.Go(func() { errs[rank] = f(c) })
	}
	ranks.Wait()
	return errs
}

func requireEachRank(t *testing.T, comms []*comm.Comm, f func(c *comm.Comm) error) {
	t.Helper()
	require.Equal(t, make([]error, len(comms)), onEachRank(comms, f))
}

func tuneAll(ctx context.Context, t *testing.T, comms []*comm.Comm, with func(rank int) (comm.Call, comm.TuneOptions)) comm.Tuned {
	t.Helper()
	results := make([]comm.Tuned, len(comms))
	requireEachRank(t, comms, func(c *comm.Comm) (err error) {
		call, options := with(c.Rank())
		results[c.Rank()], err = c.Tune(ctx, call, options)
		return err
	})
	require.Equal(t, slices.Repeat(results[:1], len(comms)), results)
	return results[0]
}

func TestTuneAgreesAndLeavesTheBuffersAlone(t *testing.T) {
	type memory struct {
		Long, Other, Short []int
		In                 comm.Inbox[int]
		Flag               bool
	}
	fresh := func() *memory {
		return &memory{Long: []int{1, 2, 3}, Other: []int{4, 5, 6}, Short: []int{7}, In: comm.Inbox[int]{Data: []int{8}, Sources: []int{9}}}
	}
	uneven := func(buf []int) [][]int { return [][]int{buf[:1], buf[1:1], buf[1:]} }
	for name, call := range map[string]func(m *memory, rank int) comm.Call{
		"in place":  func(m *memory, _ int) comm.Call { return comm.AllReduce(m.Long, m.Long, op.Sum) },
		"average":   func(m *memory, _ int) comm.Call { return comm.Reduce(m.Long, m.Other, op.Avg, 1) },
		"broadcast": func(m *memory, rank int) comm.Call { return comm.Broadcast(m.Long[rank:][:1], 2) },
		"barrier":   func(*memory, int) comm.Call { return comm.Barrier() },
		"uneven":    func(m *memory, rank int) comm.Call { return comm.AllGatherV(uneven(m.Long), uneven(m.Other)[rank]) },
		"sparse":    func(m *memory, _ int) comm.Call { return m.In.Exchange([]int{0}, [][]int{m.Short}) },
		"sparse sum": func(m *memory, _ int) comm.Call {
			return comm.SparseReduceScatter(m.Long, &m.Flag, []int{1}, [][]int{m.Other}, op.Sum)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, comms := local(t, 3)
			held := []*memory{fresh(), fresh(), fresh()}
			tuneAll(ctx, t, comms, func(rank int) (comm.Call, comm.TuneOptions) {
				// A budget of an hour on one rank must give way to the others'.
				return call(held[rank], rank), comm.TuneOptions{Budget: []time.Duration{time.Hour, 30 * time.Millisecond, 0}[rank]}
			})
			assert.Equal(t, []*memory{fresh(), fresh(), fresh()}, held)
			requireUsable(ctx, t, comms)
		})
	}
}

func TestTuneGivesAUsersOperationOnlyTheUsersData(t *testing.T) {
	ctx, comms := local(t, 2)
	ones := op.Func(func(a, b int) int {
		assert.Equal(t, []int{1, 1}, []int{a, b})
		return a + b
	})
	tuneAll(ctx, t, comms, func(int) (comm.Call, comm.TuneOptions) {
		buf := []int{1}
		return comm.AllReduce(buf, buf, ones), comm.TuneOptions{Budget: 20 * time.Millisecond}
	})
}

// agreesWith reports whether an allreduce of so many bytes comes to the same on rank 0 as when the others force a.
// If not, the communicator has failed.
func agreesWith(ctx context.Context, comms []*comm.Comm, bytes int, own, a algo.Algorithm) bool {
	return slices.Equal(make([]error, len(comms)), onAll(ctx, comms, func(rank int) comm.Call {
		call := comm.AllReduce(make([]byte, bytes), make([]byte, bytes), op.Sum)
		if rank == 0 {
			return call.Using(own)
		}
		return call.Using(a)
	}))
}

func loadRules(ctx context.Context, t *testing.T, comms []*comm.Comm, rules string) string {
	path := filepath.Join(t.TempDir(), "tuning")
	space, err := comms[0].TuningSpace(comm.Barrier())
	require.NoError(t, err)
	text := "tutti tuning 1\n" + space.Shape + "\n" + rules + "\nend"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	requireEachRank(t, comms, func(c *comm.Comm) error { return c.LoadTuning(ctx, strings.Repeat(path, 1-min(c.Rank(), 1))) })
	return path
}

func TestCallsFollowWhatWasLoadedAndTuned(t *testing.T) {
	ctx, comms := local(t, 2)
	path := loadRules(ctx, t, comms, "allreduce 0 max pipelined,radix=7 # mine")
	loaded := algo.Pipelined.Radix(7)
	require.True(t, agreesWith(ctx, comms, 1024, algo.Auto, loaded))
	require.True(t, agreesWith(ctx, comms, 1024, algo.Untuned, algo.Doubling))

	overlaps := make([]int, len(comms))
	tuned := tuneAll(ctx, t, comms, func(rank int) (comm.Call, comm.TuneOptions) {
		return comm.AllReduce(make([]byte, 1024), make([]byte, 1024), op.Sum),
			comm.TuneOptions{Budget: time.Minute, Algorithms: []algo.Algorithm{algo.Auto}, Overlap: func() { overlaps[rank]++ }}
	})
	assert.Equal(t, comm.Tuned{
		Best: algo.Doubling, Default: algo.Doubling, Gain: 1, Candidates: []comm.Candidate{{algo.Doubling, tuned.Candidates[0].Time}},
	}, tuned)
	assert.Positive(t, overlaps[0])
	assert.Equal(t, overlaps[0], overlaps[1])

	children := make([]*comm.Comm, len(comms))
	requireEachRank(t, comms, func(c *comm.Comm) (err error) {
		children[c.Rank()], err = c.Dup(ctx)
		return err
	})
	for bytes, want := range map[int]algo.Algorithm{511: loaded, 512: algo.Doubling, 2047: algo.Doubling, 2048: loaded} {
		require.True(t, agreesWith(ctx, comms, bytes, algo.Algorithm{}, want), bytes)
		require.True(t, agreesWith(ctx, children, bytes, algo.Algorithm{}, want), bytes)
	}
	require.False(t, agreesWith(ctx, children, 1024, algo.Algorithm{}, loaded))

	require.NoError(t, comms[1].SaveTuning(filepath.Join(path, "no such place")))
	require.NoError(t, comms[0].SaveTuning(path))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, `0 +512 +pipelined,radix=7 +# mine\nallreduce +512 +2K +untuned .*\nallreduce +2K +max +pipelined`, string(text))
}

func TestTuneWithNoTimeChangesNothing(t *testing.T) {
	ctx, comms := local(t, 2)
	loadRules(ctx, t, comms, "allreduce 0 max flat")
	tuned := tuneAll(ctx, t, comms, func(int) (comm.Call, comm.TuneOptions) {
		return comm.AllReduce(make([]byte, 8), make([]byte, 8), op.Sum), comm.TuneOptions{Budget: 1}
	})
	assert.Equal(t, comm.Tuned{Best: algo.Doubling, Default: algo.Doubling, Gain: 1}, tuned)
	assert.True(t, agreesWith(ctx, comms, 8, algo.Auto, algo.Flat))
}

func TestTuningSpaceHasTheBlockAndTheDefaultFirst(t *testing.T) {
	_, comms := local(t, 2)
	space, err := comms[1].TuningSpace(comm.AllGather(make([]int32, 6), make([]int32, 3)))
	require.NoError(t, err)
	assert.Regexp(t, `^\[ranks=2 hosts=1 links=\w+ crowded=\w+]$`, space.Shape)
	assert.Equal(t, 12, space.Bytes)
	assert.Subset(t, space.Algorithms, algo.For("allgather"))

	space, err = comms[1].TuningSpace(comm.AllReduce(make([]byte, 8), make([]byte, 8), op.Sum))
	require.NoError(t, err)
	assert.Equal(t, algo.Doubling, space.Algorithms[0])

	_, err = comms[1].TuningSpace(comm.Send([]int{1}, 0, 0))
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "only collectives")
	_, err = (*comm.Comm)(nil).TuningSpace(comm.Barrier())
	require.ErrorIs(t, err, comm.ErrInvalid)
}

func TestTuneRefusesWithAdvice(t *testing.T) {
	ctx, comms := local(t, 2)
	refuse := func(call comm.Call, options comm.TuneOptions, advice string) {
		for _, c := range comms {
			_, err := c.Tune(ctx, call, options)
			requireError(t, err, comm.ErrInvalid, comm.NoRank, "tune", advice)
		}
		requireUsable(ctx, t, comms)
	}
	buf := make([]int, 2)
	refuse(comm.Call{}, comm.TuneOptions{}, "zero value")
	refuse(comm.Send(buf, 0, 0), comm.TuneOptions{}, "only collectives")
	refuse(comm.Barrier().Sync(comm.AllSync, comm.MySync), comm.TuneOptions{}, "plain slices")
	refuse(comm.Barrier().Using(algo.Flat), comm.TuneOptions{}, "remove Using")
	refuse(comm.Broadcast(buf, 2), comm.TuneOptions{}, "root 2")
	refuse(comm.Barrier(), comm.TuneOptions{Budget: -1}, "the budget is -1ns")
	refuse(comm.Barrier(), comm.TuneOptions{Algorithms: []algo.Algorithm{algo.Ring}}, "ring has no barrier")

	var none *comm.Comm
	_, err := none.Tune(ctx, comm.Barrier(), comm.TuneOptions{})
	for _, err := range []error{err, none.SaveTuning("x"), none.LoadTuning(ctx, "x")} {
		require.ErrorIs(t, err, comm.ErrInvalid)
	}
}

func TestTuningWaitsForNoCollectiveInProgress(t *testing.T) {
	ctx, comms := local(t, 2)
	comms[0].Start(ctx, comm.Barrier())
	_, err := comms[0].Tune(ctx, comm.Barrier(), comm.TuneOptions{})
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "in progress")
	requireError(t, comms[0].LoadTuning(ctx, "x"), comm.ErrInvalid, comm.NoRank, "in progress")
	comms[0].Abort(nil)
}

func TestRanksThatTuneDifferentlyDoNotHang(t *testing.T) {
	ctx, comms := local(t, 2)
	tune := func(options ...comm.TuneOptions) []error {
		return onEachRank(comms, func(c *comm.Comm) error {
			_, err := c.Tune(ctx, comm.Barrier(), options[c.Rank()])
			return err
		})
	}
	for _, err := range tune(comm.TuneOptions{}, comm.TuneOptions{Algorithms: []algo.Algorithm{algo.Flat}}) {
		requireError(t, err, comm.ErrMismatch, comm.NoRank, "ranks 0 and 1 tune different")
	}
	requireUsable(ctx, t, comms)
	for _, err := range tune(comm.TuneOptions{}, comm.TuneOptions{Budget: -1}) {
		require.ErrorContains(t, err, "the budget is -1ns")
	}
}

func TestLoadTuningFailsAlikeOnAllRanks(t *testing.T) {
	ctx, comms := local(t, 3)
	path := loadRules(ctx, t, comms, "allreduce 0 max flat")
	require.NoError(t, os.WriteFile(path, []byte("tutti tuning 1\n[ranks"), 0o600))
	for _, err := range onEachRank(comms, func(c *comm.Comm) error { return c.LoadTuning(ctx, path) }) {
		requireError(t, err, comm.ErrInvalid, comm.NoRank, path+":2: ")
		require.NotErrorIs(t, err, fs.ErrNotExist)
	}
	for _, err := range onEachRank(comms, func(c *comm.Comm) error { return c.LoadTuning(ctx, path+"2") }) {
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	assert.True(t, agreesWith(ctx, comms, 8, algo.Auto, algo.Flat))
	assert.ErrorContains(t, comms[0].SaveTuning(path), "will not overwrite")
}

func TestAFileForAnotherShapeIsAWarning(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	ctx, comms := local(t, 2, comm.WithLogger(zap.New(core)))
	loadRules(ctx, t, comms, "")
	require.Zero(t, logs.Len())
	requireEachRank(t, comms, func(c *comm.Comm) error {
		return c.LoadTuning(ctx, "../internal/engine/tuning/testdata/version1.tuning")
	})
	require.Equal(t, 1, logs.Len())
	fields := logs.All()[0].ContextMap()
	assert.Contains(t, fields["job"], "[ranks=2 hosts=1")
	assert.Contains(t, fields["tuned"], "[ranks=16 hosts=2 links=network crowded=no]")
	assert.True(t, agreesWith(ctx, comms, 8, algo.Auto, algo.Doubling))
}
