//go:build linux

package gpucheck

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/fakegpu"
	"github.com/tutti/tutti/transport/gpu"
)

// untilError repeats calls.
func untilError(r rank, calls ...comm.Call) (err error) {
	for err == nil {
		err = r.Do(r.ctx, calls...)
	}
	return err
}

// killRankOne has that rank die when rank 0 too has come here.
func killRankOne(r rank) {
	if r.Rank() == 0 {
		_ = r.Do(r.ctx, comm.Send([]byte{}, 1, 0)) // it may already hear of the death
	} else if r.Rank() == 1 && r.Do(r.ctx, comm.Recv([]byte{}, 0, 0)) == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func requireBlamesRankOne(t *testing.T, err, kind error) {
	t.Helper()
	require.ErrorIs(t, err, kind)
	detail, _ := errors.AsType[*comm.Error](err)
	require.Equal(t, 1, detail.Peer, err.Error())
}

// The faults of these tests spare the first call of a function, which is in the trial of the path.

// On hardware the victim dies at some moment of a loop of calls. The fake has it die within one.
func TestSurvivorsOfADeathGoOnWithTheirBuffers(t *testing.T) {
	for _, c := range []struct {
		name     string
		setup    setup
		messages bool
		diesIn   string
	}{
		{"host", host, false, ""},
		{"staged", staged, false, "cuMemcpyHtoDAsync:30"},
		{"ipc", ipc, false, "cuLaunchKernel:10"},
		{"nccl", nccl, false, "ncclAllReduce:3"},
		{"staged-messages", staged, true, "cuMemcpyHtoDAsync:30"},
		{"ipc-messages", ipc, true, "cuMemcpyAsync:20"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			j := job{setup: c.setup, dies: 1 + 1}
			if !*hardware && c.diesIn != "" {
				j.env = onRankOne(fakegpu.Die + "=" + c.diesIn)
			}
			j.run(t, func(r rank) {
				a, b := alloc[int32](t, r, longCount), alloc[int32](t, r, longCount)
				calls := []comm.Call{comm.AllReduce(a, a, op.Sum)}
				if c.messages {
					calls = []comm.Call{comm.Send(a, (r.Rank()+1)%3, 0), comm.Recv(b, (r.Rank()+2)%3, 0)}
				}
				err := r.Do(r.ctx, comm.Barrier())
				if r.Rank() == 1 && (*hardware || c.diesIn == "") {
					time.AfterFunc(100*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
				}
				if err == nil {
					err = untilError(r, calls...)
				}
				requireBlamesRankOne(t, err, comm.ErrPeerLost)

				survivors, _, err := r.Shrink(r.ctx)
				require.NoError(t, err)
				defer func() { assert.NoError(t, survivors.Close()) }()
				require.NoError(t, a.Upload(r.ctx, series(r.Rank(), longCount)))
				require.NoError(t, survivors.Do(r.ctx, comm.AllReduce(b, a, op.Max)))
				requireSame(t, series(2, longCount), download(t, r, b))
			})
		})
	}
}

func TestADeadlineNamesTheAbsentRank(t *testing.T) {
	each(t, paths, func(t *testing.T, s setup) {
		job{setup: s.of(2)}.run(t, func(r rank) {
			if r.Rank() == 1 {
				require.NoError(t, r.Do(r.ctx, comm.Send([]byte{}, 0, 0)))
				<-r.Done()
				return
			}
			buf := alloc[int32](t, r, 10)
			require.NoError(t, r.Do(r.ctx, comm.Recv([]byte{}, 1, 0)))
			ctx := &lateContext{Context: r.ctx, done: make(chan struct{})}
			request := r.Start(ctx, comm.AllReduce(buf, buf, op.Sum))
			close(ctx.done)
			requireBlamesRankOne(t, request.Wait(), context.DeadlineExceeded)
			require.NoError(t, buf.Free(), "nothing uses it any more")
		})
	})
}

// A lateContext passes its deadline when told to.
type lateContext struct {
	context.Context
	done chan struct{}
}

func (c *lateContext) Done() <-chan struct{} { return c.done }

func (c *lateContext) Err() error {
	select {
	case <-c.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestAnErrorOfTheDeviceReachesEveryRank(t *testing.T) {
	needsFake(t)
	for _, c := range []struct {
		setup         setup
		symbol, fault string
	}{
		{staged, "cuMemcpyDtoHAsync", "3:700"},
		{ipc, "cuLaunchKernel", "3:700"},
		{nccl, "ncclAllReduce", "3:2"},
	} {
		t.Run(c.symbol, func(t *testing.T) {
			t.Parallel()
			job{setup: c.setup, env: onRankOne(fakegpu.Fail + "=" + c.symbol + ":" + c.fault)}.run(t, func(r rank) {
				buf := alloc[int32](t, r, longCount)
				if err := untilError(r, comm.AllReduce(buf, buf, op.Sum)); r.Rank() == 1 {
					require.ErrorIs(t, err, gpu.ErrDevice)
				} else {
					requireBlamesRankOne(t, err, comm.ErrAborted)
					require.ErrorContains(t, err, "rank 1 could not go on with its allreduce: the device has failed")
				}
			})
		})
	}
}

// The first average compiles a kernel, which must not wait behind NCCL's for the dead rank.
func TestADeathBeforeAKernelIsCompiled(t *testing.T) {
	needsFake(t)
	job{setup: nccl, dies: 1 + 1, env: onRankOne(fakegpu.Die + "=ncclGroupEnd:2")}.run(t, func(r rank) {
		buf := alloc[int32](t, r, longCount)
		requireBlamesRankOne(t, r.Do(r.ctx, comm.AllReduce(buf, buf, op.Avg)), comm.ErrPeerLost)
	})
}

func TestNoCallSucceedsWhenAPeerAbortsNCCL(t *testing.T) {
	needsFake(t)
	for symbol, o := range map[string]op.Op{"ncclAllReduce": op.Sum, "ncclGroupEnd": op.Avg} {
		t.Run(symbol, func(t *testing.T) {
			t.Parallel()
			job{setup: nccl, env: onRankOne(fakegpu.Fail + "=" + symbol + ":2:2")}.run(t, func(r rank) {
				buf := upload(t, r, series(r.Rank(), 100))
				if err := r.Do(r.ctx, comm.AllReduce(buf, buf, o)); r.Rank() == 1 {
					require.ErrorIs(t, err, gpu.ErrDevice)
				} else {
					requireBlamesRankOne(t, err, comm.ErrAborted)
				}
			})
		})
	}
}

// The ranks share a host, so rank 1's abort waits for rank 0, which can learn of the error only from rank 1.
func TestAnAbortThatWaitsForPeersHoldsNoCall(t *testing.T) {
	needsFake(t)
	t.Parallel()
	job{setup: neighbours, env: func(rank int) []string {
		return append(onRankOne(fakegpu.Fail+"=ncclBroadcast:1:2")(rank), twoDevices)
	}}.run(t, func(r rank) {
		err := r.Do(r.ctx, comm.Broadcast(alloc[int32](t, r, 10), 1))
		require.ErrorIs(t, err, []error{comm.ErrAborted, gpu.ErrDevice}[r.Rank()])
	})
}

// With one rank, no barrier keeps the second call from the communicator that the first has aborted.
func TestACallBehindOneThatAbortsNCCL(t *testing.T) {
	needsFake(t)
	t.Parallel()
	job{setup: nccl.of(1), env: onAll(fakegpu.Fail + "=ncclBroadcast:1:2")}.run(t, func(r rank) {
		a, b := alloc[int32](t, r, 10), alloc[int32](t, r, 10)
		first, second := r.Start(r.ctx, comm.Broadcast(a, 0)), r.Start(r.ctx, comm.AllReduce(b, b, op.Sum))
		require.ErrorIs(t, first.Wait(), gpu.ErrDevice)
		require.Error(t, second.Wait())
	})
}

func TestClosingTheCommunicatorEndsCalls(t *testing.T) {
	each(t, []setup{host.of(2), ipc.of(2), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			a, b := alloc[int32](t, r, longCount), alloc[int32](t, r, longCount)
			if r.Rank() == 1 {
				require.NoError(t, r.Do(r.ctx, comm.Send([]byte{}, 0, 1)))
				<-r.Done()
				return
			}
			require.NoError(t, r.Do(r.ctx, comm.Recv([]byte{}, 1, 1)))
			requests := comm.Requests{r.Start(r.ctx, comm.AllReduce(a, a, op.Sum)), r.Start(r.ctx, comm.Broadcast(a, 1), comm.Recv(b, 1, 0))}
			require.ErrorContains(t, r.Close(), "has dropped started calls")
			for range requests {
				_, err := requests.WaitAny()
				require.ErrorIs(t, err, comm.ErrClosed)
			}
			require.NoError(t, errors.Join(a.Free(), b.Free()))
		})
	})
}
