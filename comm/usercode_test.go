package comm_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

func TestAReductionThatEndsItsGoroutineFailsTheJob(t *testing.T) {
	exits := op.Func(func(a, _ int) int { runtime.Goexit(); return a })
	calls := map[string]func() comm.Call{
		"plain":  func() comm.Call { return comm.AllReduce([]int{0}, []int{1}, exits) },
		"cyclic": func() comm.Call { return comm.AllReduce([]int{0}, []int{1, 2}, exits).Cyclic(1, 0) },
		"sparse": func() comm.Call { return comm.SparseReduceScatter([]int{0}, nil, []int{0}, [][]int{{1}}, exits) },
	}
	ways := map[string]func(context.Context, *comm.Comm, comm.Call){
		"do":   func(ctx context.Context, c *comm.Comm, call comm.Call) { _ = c.Do(ctx, call) },
		"wait": func(ctx context.Context, c *comm.Comm, call comm.Call) { _ = c.Start(ctx, call).Wait() },
		"done": func(ctx context.Context, c *comm.Comm, call comm.Call) { <-c.Start(ctx, call).Done() },
		"any": func(ctx context.Context, c *comm.Comm, call comm.Call) {
			_, _ = comm.Requests{c.Start(ctx, call)}.WaitAny()
		},
		"test": func(ctx context.Context, c *comm.Comm, call comm.Call) {
			for r, over := c.Start(ctx, call), false; !over; {
				over, _ = r.Test()
			}
		},
	}
	for name, call := range calls {
		for way, run := range ways {
			t.Run(name+" "+way, func(t *testing.T) {
				ctx, comms := local(t, 2, comm.WithLogger(nil))
				onEachRank(comms, func(c *comm.Comm) error { run(ctx, c, call()); return nil })
				requireFailedWith(ctx, t, comms, comm.ErrAborted, "did not return", "usercode_test.go:")
			})
		}
	}
}

func TestAnObserverThatEndsItsGoroutineFailsTheJob(t *testing.T) {
	for name, act := range map[string]func(context.Context, *comm.Comm){
		"call":    func(ctx context.Context, c *comm.Comm) { _ = c.Do(ctx, comm.Barrier()) },
		"invalid": func(ctx context.Context, c *comm.Comm) { _ = c.Do(ctx, comm.Send([]int{1}, 9, 0)) },
		"region":  func(_ context.Context, c *comm.Comm) { c.Region("solve")() },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, comms := local(t, 2, comm.WithLogger(nil), comm.WithObserver(func(comm.Event) { runtime.Goexit() }))
			pending := comms[0].Start(ctx, comm.Recv([]int{0}, 1, 0))
			onEachRank(comms, func(c *comm.Comm) error { act(ctx, c); return nil })
			require.ErrorIs(t, pending.Wait(), comm.ErrAborted)
			requireFailedWith(ctx, t, comms, comm.ErrAborted, "observer")
		})
	}
}

// A panickyLink panics at one message. A switch could instead hit the handshake of a link that has crossed this one.
type panickyLink struct{ transport.Link }

func (l panickyLink) Write(head, body []byte) (int, error) {
	if string(body) == "fatal" {
		panic("a bug in the transport")
	}
	return l.Link.Write(head, body)
}

func TestATransportThatPanicsLeavesNothingLocked(t *testing.T) {
	links := linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return panickyLink{l} })
	ctx, comms := local(t, 2, comm.WithLogger(nil), comm.WithTransports(links))
	requireUsable(ctx, t, comms)
	assert.Panics(t, func() { _ = comms[0].Do(ctx, comm.Send([]byte("fatal"), 1, 0)) })
	requireFailedWith(ctx, t, comms, comm.ErrAborted, "transport did not return")
}

type payloadKey struct{}

func TestNothingOfTheCallersIsKeptOnceItsCallIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		sum := func(held *[100]int) op.Op { return op.Func(func(a, b int) int { return a + b + held[0] }) }
		for name, call := range map[string]func(held *[100]int) comm.Call{
			"function": func(held *[100]int) comm.Call { return comm.AllReduce([]int{0}, []int{1}, sum(held)) },
			"scalar":   func(held *[100]int) comm.Call { return comm.AllReduce([]int{0}, []int{1}, op.PreMulSumAt(&held[0])) },
			"cyclic":   func(held *[100]int) comm.Call { return comm.AllReduce([]int{0}, []int{1, 2}, sum(held)).Cyclic(1, 0) },
			"parts":    func(held *[100]int) comm.Call { return comm.ReduceScatterV([]int{0}, [][]int{{1}, {2}}, sum(held)) },
			"sparse": func(held *[100]int) comm.Call {
				return comm.SparseReduceScatter([]int{0}, nil, []int{0}, [][]int{held[:1]}, sum(held))
			},
			"buffer": func(held *[100]int) comm.Call { return comm.AllReduce(held[:], held[:], op.Sum) },
		} {
			for _, blocking := range []bool{false, true} {
				var pointers [2]weak.Pointer[[100]int]
				var requests [2]*comm.Request
				require.NoError(t, errors.Join(onEachRank(comms, func(c *comm.Comm) error {
					held := new([100]int)
					pointers[c.Rank()] = weak.Make(held)
					holding := context.WithValue(ctx, payloadKey{}, held)
					if blocking {
						return c.Do(holding, call(held))
					}
					requests[c.Rank()] = c.Start(holding, call(held))
					return requests[c.Rank()].Wait()
				})...))
				synctest.Wait() // a running goroutine may have stale pointers on its stack
				runtime.GC()
				assert.Nil(t, pointers[0].Value(), name)
				assert.Nil(t, pointers[1].Value(), name)
				runtime.KeepAlive(requests)
			}
		}
	})
}

func TestRepeatedCallsUseTheirOwnFunctionsAndAllocateNothing(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) (err error) {
		in, out := []int{c.Rank() + 2}, []int{0}
		ops := []op.Op{op.Func(func(a, b int) int { return a + b }), op.Func(func(a, b int) int { return a * b }), op.PreMulSum(2), op.PreMulSum(3)}
		var got [4]int
		assertNoAllocation(ctx, t, c, func() {
			for i := 0; i < len(ops) && err == nil; i++ {
				err = c.Do(ctx, comm.AllReduce(out, in, ops[i]))
				got[i] = out[0]
			}
		})
		assert.Equal(t, [4]int{5, 6, 10, 15}, got)
		require.ErrorIs(t, c.Do(ctx, comm.AllReduce(out, in, op.Func(func(a, _ int8) int8 { return a }))), comm.ErrInvalid)
		return errors.Join(err, c.Do(ctx, comm.Barrier()))
	})
}

func TestUserCodeThatUsesItsCommunicatorFailsTheJob(t *testing.T) {
	var own atomic.Pointer[comm.Comm]
	reenter := func() { _ = own.Load().Do(t.Context(), comm.Send([]int{1}, comm.NoRank, 0)) }

	ctx, comms := local(t, 1, comm.WithLogger(nil), comm.WithObserver(func(e comm.Event) {
		if e.Op == "barrier" {
			reenter()
		}
	}))
	own.Store(comms[0])
	require.NoError(t, comms[0].Do(ctx, comm.Barrier()))
	requireFailedWith(ctx, t, comms, comm.ErrAborted, "observer", "must not use a communicator")

	ctx, comms = local(t, 2, comm.WithLogger(nil))
	onAll(ctx, comms, func(rank int) comm.Call {
		return comm.AllReduce([]int{0}, []int{1}, op.Func(func(a, _ int) int { comms[rank].Start(ctx); return a }))
	})
	requireFailedWith(ctx, t, comms, comm.ErrAborted, "reduction", "must not use a communicator")
}

func TestUserCodeThatDoesNotReturnIsLogged(t *testing.T) {
	t.Parallel()
	logger, logs := warnings()
	ctx, comms := local(t, 1, logger, comm.WithStallWarning(time.Millisecond), comm.WithObserver(func(comm.Event) {
		assert.Eventually(t, func() bool { return logs.FilterMessageSnippet("has not returned").Len() > 0 }, time.Minute, 10*time.Millisecond)
	}))
	require.NoError(t, comms[0].Do(ctx, comm.Barrier()))
}
