package comm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
)

// A logbook keeps the events of a Local job.
type logbook struct {
	mu     sync.Mutex
	events []comm.Event
}

func (l *logbook) option() comm.Option {
	return comm.WithObserver(func(e comm.Event) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.events = append(l.events, e)
	})
}

func (l *logbook) of(rank int) []comm.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.events), func(e comm.Event) bool { return e.Rank != rank })
}

// lines leaves out the times, and what the default table has chosen.
func (l *logbook) lines(rank int) (lines []string) {
	for _, e := range l.of(rank) {
		line := fmt.Sprint(e.Kind, ": ", e.Op, " ", e.Bytes, "B")
		for _, more := range []struct {
			holds bool
			text  string
		}{
			{e.Peer != comm.NoRank, fmt.Sprint(" peer ", e.Peer)}, {e.Tag != 0, fmt.Sprint(" tag ", e.Tag)}, {e.Region != "", " in " + e.Region},
			{e.Nonblocking, " started"}, {e.Err != nil, " failed"},
		} {
			if more.holds {
				line += more.text
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestAnObserverSeesEachCallOnce(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		var book logbook
		everyOther := layout.Vector(2, 1, 2, layout.Of[int32]())
		commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
			right, left := (c.Rank()+1)%3, (c.Rank()+2)%3
			a, b, large := make([]int32, 6), make([]int32, 6), make([]int32, 1<<18)
			var inbox comm.Inbox[int32]
			prepared, err := c.Prepare(comm.AllReduce(a, b, op.Sum))
			require.NoError(t, err)
			require.NoError(t, errors.Join(
				prepared.Do(ctx), prepared.Start(ctx).Wait(),
				c.Do(ctx, comm.Reduce(large, large, op.Sum, 2)),
				c.Do(ctx, comm.Scatter(a[:2], b, 0)),
				c.Do(ctx, comm.AllToAllV([][]int32{a[:1], a[1:2], a[2:3]}, [][]int32{b[:1], b[1:2], b[2:3]})),
				c.Do(ctx, comm.Broadcast(a, 0).From(everyOther).Sync(comm.AllSync, comm.AllSync)),
				c.Do(ctx, inbox.Broadcast(b[:5], 0)),
				c.Do(ctx, inbox.Exchange([]int{right}, [][]int32{b[:4]})),
				c.Do(ctx, comm.Send(a, right, 0), comm.Recv(b, left, 0)),
				c.Do(ctx, comm.Send(large, right, 1), comm.Recv(large, left, 1)),
				c.Do(ctx, comm.Send(a, right, 2).From(everyOther), comm.Probe[int32](nil, comm.AnyRank, 2)),
				c.Start(ctx, comm.Recv(b, comm.AnyRank, comm.AnyTag)).Wait(),
				c.Do(ctx, comm.Barrier(), comm.Send(a, comm.NoRank, 0), comm.Recv(b, comm.NoRank, 0)),
				c.SetSendBuffer(ctx, 100),
				c.Do(ctx, comm.Send(a[:3], right, 3).Mode(comm.Buffered), inbox.Recv(left, 3)),
			))
			require.Error(t, c.Do(ctx, comm.Send(a, 7, 0)))

			reversed, err := c.Split(ctx, 0, -c.Rank())
			require.NoError(t, err)
			w, err := comm.NewWindow(ctx, reversed, a)
			require.NoError(t, err)
			return errors.Join(w.Put(b[:2], 0, 0), w.Fence(ctx), reversed.Do(ctx, comm.Broadcast(b, 0)), reversed.Close(), c.Finalize(ctx))
		}, transport, book.option())

		assert.Equal(t, []string{
			"collective: allreduce 24B", "collective: allreduce 24B started", "collective: reduce 1048576B peer 2",
			"collective: scatter 8B peer 0", "collective: alltoallv 12B", "collective: broadcast 8B peer 0", "collective: broadcast 20B peer 0",
			"collective: sparse exchange 16B",
			"send: send 24B peer 2", "receive: receive 24B peer 0",
			"send: send 1048576B peer 2 tag 1", "receive: receive 1048576B peer 0 tag 1",
			"send: send 8B peer 2 tag 2", "other: probe 8B peer 0 tag 2", "receive: receive 8B peer 0 tag 2 started",
			"collective: barrier 0B", "send: send 0B", "receive: receive 0B",
			"other: send buffer 0B", "send: send 12B peer 2 tag 3", "receive: receive 12B peer 0 tag 3",
			"send: send 0B failed",
			"collective: split 0B", "collective: window 0B", "other: put 8B peer 2", "collective: fence 0B", "collective: broadcast 24B peer 2",
			"other: close 0B", "other: finalize 0B", "other: close 0B",
		}, book.lines(1))
		for _, e := range book.of(1) {
			assert.Equal(t, e.Kind == comm.CollectiveEvent, e.Algorithm != "", "%+v", e)
			assert.True(t, 0 <= e.Blocked && e.Blocked <= e.Elapsed, "%+v", e)
			assert.WithinDuration(t, time.Now(), e.Start, time.Hour)
		}
	})
}

func TestAnEventNamesTheAlgorithmAndTheError(t *testing.T) {
	var book logbook
	ctx, comms := local(t, 2, book.option())
	forced := algo.Pipelined.Radix(3)
	require.Equal(t, []error{nil, nil}, onAll(ctx, comms, func(int) comm.Call { return comm.Broadcast([]byte{1}, 0).Using(forced) }))
	require.NoError(t, comms[0].Do(ctx, comm.Send([]byte{1, 2}, 1, 0), comm.Send([]byte{3}, 1, 1)))
	err := comms[1].Do(ctx, comm.Recv([]byte{0}, 0, 0), comm.Recv([]byte{0}, 0, 1))

	events := book.of(1)
	require.Len(t, events, 3)
	assert.Equal(t, forced.String(), events[0].Algorithm)
	require.ErrorIs(t, events[1].Err, comm.ErrTruncated)
	assert.Equal(t, err, events[1].Err)
	assert.Equal(t, []string{"receive: receive 0B peer 0 failed", "receive: receive 1B peer 0 tag 1"}, book.lines(1)[1:])
}

func TestOnlyTheProgramsWaitsCountAsBlocked(t *testing.T) {
	const pause = 30 * time.Millisecond
	for name, wait := range map[string]func(*comm.Request){
		"Wait":    func(r *comm.Request) { _ = r.Wait() },
		"WaitAny": func(r *comm.Request) { _, _ = comm.Requests{r}.WaitAny() },
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			var book logbook
			ctx, comms := local(t, 2, book.option())
			r := comms[0].Start(ctx, comm.Recv([]byte{0}, 1, 0))
			time.Sleep(pause)
			go func() {
				time.Sleep(pause)
				assert.NoError(t, comms[1].Do(ctx, comm.Send([]byte{1}, 0, 0)))
			}()
			wait(r)
			e := book.of(0)[0]
			assert.InDelta(t, pause, e.Blocked, float64(time.Millisecond))
			assert.InDelta(t, pause, e.Elapsed-e.Blocked, float64(time.Millisecond))
		})
	}
}

func TestRegionsNestAndEndInAnyOrder(t *testing.T) {
	var book logbook
	ctx, comms := local(t, 1, book.option())
	c := comms[0]
	endOuter, endInner := c.Region("solve"), c.Region("halo")
	requireUsable(ctx, t, comms)
	endOuter()
	requireUsable(ctx, t, comms)
	endInner()
	endInner()
	requireUsable(ctx, t, comms)
	c.Region("")()
	assert.Equal(t, []string{
		"collective: barrier 0B in solve/halo started", "region: region 0B in solve", "collective: barrier 0B in solve/halo started",
		"region: region 0B in solve/halo", "collective: barrier 0B started", "region: region 0B in (unnamed)",
	}, book.lines(0))

	for i := range 2000 {
		c.Region(fmt.Sprint(i, strings.Repeat("é", 500)))()
	}
	names := map[string]bool{}
	for _, e := range book.of(0) {
		names[e.Region] = true
		assert.LessOrEqual(t, len(e.Region), 100)
	}
	assert.Len(t, names, 1024+len([]string{"", "(other)"}))
	(*comm.Comm)(nil).Region("nowhere")()
}

func TestAnObserverThatPanicsFailsTheJob(t *testing.T) {
	ctx, comms := local(t, 2, comm.WithObserver(nil), comm.WithObserver(func(e comm.Event) {
		if e.Rank == 1 {
			panic("no more ink")
		}
	}))
	require.NoError(t, comms[1].Do(ctx, comm.Send([]byte{}, comm.NoRank, 0)))
	requireError(t, comms[0].Do(ctx, comm.Recv([]byte{0}, 1, 0)), comm.ErrAborted, 1, "its observer panicked: no more ink")
}

func TestAnObserverOutlivesARecovery(t *testing.T) {
	var book logbook
	ctx, comms := local(t, 2, book.option())
	commtest.Kill(comms[1])
	require.Error(t, comms[0].Do(ctx, comm.Barrier()))
	alone, _, err := comms[0].Shrink(ctx)
	require.NoError(t, err)
	require.NoError(t, errors.Join(alone.Do(ctx, comm.Barrier()), alone.Close()))
	assert.Equal(t, []string{"collective: barrier 0B failed", "other: shrink 0B", "collective: barrier 0B", "other: close 0B"}, book.lines(0))
}

func TestDeepRegionsCountOnce(t *testing.T) {
	var book logbook
	_, comms := local(t, 1, book.option())
	func() {
		for range 50 {
			defer comms[0].Region("f")() // they are to nest
		}
	}()
	events := book.of(0)
	require.Len(t, events, 17)
	assert.Equal(t, []string{"(other)", "f" + strings.Repeat("/f", 15)}, []string{events[0].Region, events[1].Region})
}
