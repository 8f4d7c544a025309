//go:build linux

package gpucheck

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/fakegpu"
	"github.com/tutti/tutti/transport/gpu"
)

// requireWorks makes a call of each kind that has a state of its own.
func requireWorks(t *testing.T, r rank, kept []gpu.Buffer[int32]) {
	t.Helper()
	for _, keyed := range []bool{false, true} {
		require.NoError(t, kept[0].Upload(r.ctx, series(r.Rank(), 3)))
		require.NoError(t, kept[1].Upload(r.ctx, series(r.Rank()+3, 5)))
		call := comm.AllReduce(kept, kept, op.Max)
		if keyed {
			call = call.Key("k")
		}
		require.NoError(t, r.Do(r.ctx, call))
		requireSeries(t, r, r.Size()-1, kept)
	}
	sweep(t, r, []string{"sendrecv"}, longCount)
}

func TestBuffersOutliveAGrowth(t *testing.T) {
	each(t, pick([]setup{ipc, nccl}, paths), func(t *testing.T, s setup) {
		job{setup: s, newcomer: true}.runBare(t, func(r rank) {
			r.dev = must(gpu.Open(r.ctx, r.Comm))
			defer func() { assert.NoError(t, r.dev.Close()) }()
			kept := uploadList(t, r, 0, 3, 5)
			if r.IsNewcomer() {
				assert.Equal(t, gpu.Auto, r.dev.Info().Path)
			} else {
				requireWorks(t, r, kept)
				r.signal("grow")
			}
			for ; !r.IsGrown(); time.Sleep(time.Millisecond) {
				r.Comm = must(r.Grow(r.ctx))
			}
			defer func() { assert.NoError(t, r.Close()) }()
			requireWorks(t, r, kept)
			assert.Equal(t, s.path, r.dev.Info().Path)

			// The ranks may also all open another.
			fresh := r
			fresh.dev = must(gpu.Open(r.ctx, r.Comm))
			defer func() { assert.NoError(t, fresh.dev.Close()) }()
			sweep(t, fresh, []string{"allreduce"}, 100)
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))

			require.ErrorIs(t, errorOf(gpu.Open(r.ctx, r.Comm, gpu.WithIndex(-1))), comm.ErrInvalid)
			require.ErrorIs(t, errorOf(gpu.Open(r.ctx, r.Comm, gpu.WithPath(gpu.Host), gpu.WithRequireGPU(true))), gpu.ErrUnavailable)
		})
	})
}

func TestBuffersOutliveAnEviction(t *testing.T) {
	each(t, pick([]setup{nccl.of(2)}, []setup{ipc.of(2), nccl.of(2)}), func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			kept := uploadList(t, r, 0, 3, 5)
			requireWorks(t, r, kept)
			require.True(t, must(r.Agree(r.ctx, true)))
			r.signal(fmt.Sprint("ready ", r.Rank()))
			for rank := range r.Size() { // since Evict would fail a call that is still in progress there
				r.await(fmt.Sprint("ready ", rank))
			}
			if r.Rank() == 1 {
				r.await("evicted")
				_, _, err := r.Shrink(r.ctx)
				require.ErrorIs(t, err, comm.ErrEvicted)
				r.Comm = must(r.Rejoin(r.ctx))
			} else {
				var err error
				r.Comm, _, err = r.Evict(r.ctx, 10*time.Millisecond)
				require.NoError(t, err)
				requireWorks(t, r, kept)
				r.signal("evicted")
			}
			for ; !r.IsGrown(); time.Sleep(time.Millisecond) {
				r.Comm = must(r.Grow(r.ctx))
			}
			defer func() { assert.NoError(t, r.Close()) }()
			requireWorks(t, r, kept)
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))
		})
	})
}

// Rank 0 dies in a step, and the newcomer takes its place and its GPU.
func TestTheElasticLoop(t *testing.T) {
	needsFake(t)
	t.Parallel()
	j := job{setup: setup{ranks: 3, automatic: true}, newcomer: true, dies: 0 + 1, env: func(rank int) []string {
		return []string{twoDevices, fmt.Sprint(jobenv.LocalRank, "=", rank%2), fakegpu.Die + []string{"=ncclAllReduce:4", "=", "="}[rank]}
	}}
	j.runBare(t, func(r rank) {
		r.dev = must(gpu.Open(r.ctx, r.Comm))
		defer func() { assert.NoError(t, r.dev.Close()) }()
		var state struct{ Steps, Sum int32 }
		buf, got := alloc[int32](t, r, 1), []int32{0}
		c, err := comm.Elastic{State: &state, MinRanks: 2, Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
			state.Steps++
			require.NoError(t, buf.Upload(ctx, []int32{state.Steps}))
			if err := c.Do(ctx, comm.AllReduce(buf, buf, op.Max)); err != nil {
				r.signal("grow")
				return false, err
			}
			require.NoError(t, buf.Download(ctx, got))
			state.Sum += got[0]
			return state.Steps == 10, nil
		}}.Run(r.ctx, r.Comm)
		require.NoError(t, err)
		defer func() { assert.NoError(t, c.Close()) }()
		assert.EqualValues(t, 55, state.Sum)
		assert.Equal(t, gpu.NCCL, r.dev.Info().Path, r.dev.Info().Reason)
	})
}
