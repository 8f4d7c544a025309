package engine

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/sched"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A wiring is the network of a job whose engines call each other, and whose links are on the heap.
type wiring struct {
	engines []*Engine
	rank    int
}

func (wiring) Connect(int)                         {}
func (w wiring) Abort(n call.Notice)               { w.others(func(e *Engine) { e.Failed(n) }) }
func (w wiring) Publish(event ControlEvent)        { w.others(func(e *Engine) { e.Hear(event) }) }
func (w wiring) Tell(rank int, event ControlEvent) { go w.engines[rank].Hear(event) }
func (w wiring) Leave(context.Context, ControlEvent) {
	w.others(func(e *Engine) { e.Left(w.rank) })
}

func (w wiring) others(f func(*Engine)) {
	for rank, e := range w.engines {
		if rank != w.rank {
			f(e)
		}
	}
}

// inJob runs f in virtual time, with the worlds of two ranks.
func inJob(t *testing.T, f func(t *testing.T, a, b *Comm)) {
	synctest.Test(t, func(t *testing.T) {
		engines := make([]*Engine, 2)
		for rank := range engines {
			engines[rank] = New(Config{Rank: rank, Size: 2, Places: make([]Place, 2), OneProcess: true, Network: wiring{engines, rank}, Log: zap.NewNop()})
			defer engines[rank].World().Close()
		}
		near, far := heaplink.Pair(2)
		engines[0].Attach(1, near)
		engines[1].Attach(0, far)
		f(t, engines[0].World(), engines[1].World())
	})
}

func sum(buf []int64) call.Call {
	return call.Call{Collective: sched.AllReduce, Op: kernel.Sum, Elem: element.Of[int64](), Dst: element.Bytes(buf), Src: element.Bytes(buf)}
}

func send(data string, to, tag int) call.Call {
	return call.Call{Kind: call.Send, Elem: element.Byte, Src: []byte(data), Peer: to, Tag: tag}
}

func recv(buf []byte, from, tag int) call.Call {
	return call.Call{Kind: call.Recv, Elem: element.Byte, Dst: buf, Peer: from, Tag: tag}
}

func start(t *testing.T, c *Comm, calls ...call.Call) Handle {
	return c.Start(t.Context(), calls, nil)
}

func do(t *testing.T, c *Comm, calls ...call.Call) *call.Fault { return c.Do(t.Context(), calls, nil) }

// dup makes a second communicator of both ranks.
func dup(t *testing.T, parents ...*Comm) (a, b *Comm) {
	var comms []*Comm
	var members []Member
	for rank, parent := range parents {
		c, context, err := parent.Propose(0)
		require.NoError(t, err)
		comms, members = append(comms, c), append(members, Member{rank, context})
	}
	for rank, c := range comms {
		c.Form(parents[rank], members)
	}
	return comms[0], comms[1]
}

func TestTasksCarryOnWhereTheFastPathStops(t *testing.T) {
	for _, n := range []int{1, 30_000, 1 << 20} { // one frame, part of one, and many fragments
		inJob(t, func(t *testing.T, a, b *Comm) {
			x, y := slices.Repeat([]int64{1}, n), slices.Repeat([]int64{2}, n)
			go func() {
				time.Sleep(time.Millisecond)
				assert.Nil(t, do(t, b, sum(y)))
			}()
			require.Nil(t, do(t, a, sum(x)))
			synctest.Wait()
			assert.True(t, slices.Equal(x, slices.Repeat([]int64{3}, n)) && slices.Equal(x, y))
		})
	}
}

func TestTheFastPathRunsBesideIdleReceivesAndOvertakesNone(t *testing.T) {
	whileStandingBy(t, func(t *testing.T, a, b *Comm, tasked func() uint64) {
		first, second := make([]byte, 1), make([]byte, 1)
		idle := start(t, a, recv(first, 1, call.AnyTag))
		for range 5 {
			require.Nil(t, do(t, a, send("x", 1, 1)))
		}
		assert.EqualValues(t, 1, tasked(), "the sends needed no task")

		require.Nil(t, do(t, b, send("1", 0, 0), send("2", 0, 0)))
		require.Nil(t, do(t, a, recv(second, 1, 0)).And(idle.Wait()))
		assert.Equal(t, "12", string(first)+string(second))
	})
}

func TestTheExecutorReusesTasksAndKeepsNoBuffer(t *testing.T) {
	inJob(t, func(t *testing.T, a, _ *Comm) {
		x, buf := &a.engine.executor, make([]byte, 2)
		require.Nil(t, do(t, a, recv(buf, 0, 0), send("hi", 0, 0)))
		kept := x.taskBytes
		require.Positive(t, kept)
		require.Nil(t, do(t, a, recv(buf, 0, 0), send("ho", 0, 0)))
		assert.Equal(t, "ho", string(buf))
		assert.Equal(t, kept, x.taskBytes)
		spare := x.tasks.Get()
		assert.Zero(t, spare.call)
		assert.Nil(t, spare.steps[0].Buf)
	})
}

func TestAFailureIsAppliedOnlyWhenTheLockIsReleased(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		doomed, other := dup(t, a, b)
		buf := make([]byte, 1)
		lost, kept := start(t, doomed, recv(nil, 1, 0)), start(t, a, recv(buf, 1, 0))
		a.engine.driver.Locked(func() {
			doomed.failAll(call.GaveUp.Blame(0, "first"))
			doomed.failAll(call.GaveUp.Blame(0, "second"))
			assert.False(t, lost.Over())
			assert.Nil(t, doomed.status.fault)
		})
		require.True(t, lost.Over())
		require.EqualError(t, lost.Wait().Err, "the communicator has failed: first")
		require.ErrorIs(t, other.Err().Err, call.ErrAborted)

		require.Nil(t, do(t, b, send("x", 0, 0)))
		require.Nil(t, kept.Wait(), "the world goes on")
		assert.Equal(t, "x", string(buf))
	})
}

type slowWiring struct{ Network }

func (w slowWiring) Publish(event ControlEvent) {
	time.Sleep(10 * time.Second)
	w.Network.Publish(event)
}

func TestAnErrorWaitsOnlyForItsOwnCommunicatorsEvents(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		a.engine.Network = slowWiring{a.engine.Network}
		doomed, _ := dup(t, a, b)
		began := time.Now()
		doomed.Abort(nil)
		require.ErrorIs(t, do(t, a, send("x", 7, 0)).Err, call.ErrInvalid)
		assert.Equal(t, 250*time.Millisecond, time.Since(began))
	})
}

func TestARefusedReentryLeavesTheCommunicatorUsable(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		x, y := dup(t, a, b)
		a.engine.driver.Locked(func() {
			assert.Panics(t, func() { a.engine.driver.RunUserCode(func() { do(t, x, sum([]int64{1})) }) })
		})
		other := start(t, y, sum([]int64{1}))
		assert.Nil(t, do(t, x, sum([]int64{1})).And(other.Wait()))
	})
}

func TestALeftRankFailsOnlyTheCallsThatNeedIt(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		require.Nil(t, do(t, b, send("x", 0, 1)))
		require.Nil(t, b.Close())
		require.ErrorIs(t, do(t, a, recv(nil, 1, 2)).Err, call.ErrPeerLost)
		require.ErrorContains(t, do(t, a, recv(nil, call.AnyPeer, 2)).Err, "every other rank has closed")
		assert.Nil(t, do(t, a, recv(make([]byte, 1), 1, 1)), "what it had sent")
		assert.Nil(t, a.Err())
	})
}

func TestALostRankFailsTheWorldAfterHalfASecond(t *testing.T) {
	inJob(t, func(t *testing.T, a, _ *Comm) {
		began := time.Now()
		a.engine.Lost(1, "")
		<-a.Done()
		assert.Equal(t, finishWithin, time.Since(began))
		assert.Equal(t, 1, a.Err().Peer)
	})
}

func TestAClosedCommunicatorLingersForItsBufferedSends(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		sender, receiver := dup(t, a, b)
		long := send(strings.Repeat("x", 1<<20), 1, 0)
		long.Mode = call.Buffered
		require.Nil(t, sender.SetSendBuffer(t.Context(), 1<<20))
		require.Nil(t, do(t, sender, long))
		require.Nil(t, sender.Close())
		require.ErrorIs(t, sender.Err().Err, call.ErrClosed)
		require.ErrorIs(t, sender.SetSendBuffer(t.Context(), 0).Err, call.ErrClosed)
		sender.Abort(nil) // which does nothing to a closed communicator

		buf := make([]byte, 1<<20)
		require.Nil(t, do(t, receiver, recv(buf, 0, 0)))
		assert.True(t, bytes.Equal(long.Src, buf))
		synctest.Wait()
		assert.Empty(t, a.engine.Leftovers())
	})
}
