package comm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

// eachKindOfJob runs a test on every transport at once, since it mostly waits. The inproc job is Local, and the others
// pass their control events through a bootstrap service.
func eachKindOfJob(t *testing.T, test func(t *testing.T, start func(n int, options ...comm.Option) (context.Context, []*comm.Comm))) {
	var all sync.WaitGroup
	defer all.Wait()
	for _, links := range transports() {
		start := worldMaker(joinedWorld)
		if links.Name() == "inproc" {
			start = local
		}
		all.Go(func() {
			t.Run(links.Name(), func(t *testing.T) {
				test(t, func(n int, options ...comm.Option) (context.Context, []*comm.Comm) {
					return start(t, n, append(options, comm.WithTransports(links))...)
				})
			})
		})
	}
}

func requireFailedWith(ctx context.Context, t *testing.T, comms []*comm.Comm, kind error, parts ...string) {
	t.Helper()
	for _, c := range comms {
		select {
		case <-c.Done():
		case <-ctx.Done():
		}
		require.ErrorIs(t, c.Err(), kind)
		for _, part := range parts {
			require.ErrorContains(t, c.Err(), part)
		}
	}
}

func TestEveryRankIsToldBothSidesOfAMismatch(t *testing.T) {
	floats := func(n int) []float32 { return make([]float32, n) }
	sum := func(n int) func() comm.Call {
		return func() comm.Call { return comm.AllReduce(floats(n), floats(n), op.Sum) }
	}
	for _, test := range []struct {
		usual, odd         func() comm.Call
		usualText, oddText string
	}{
		{sum(409_600), sum(409_598), "allreduce of 409600 float32 with sum on rank", "allreduce of 409598 float32 with sum on rank 1"},
		{sum(8), sum(409_600), "allreduce of 8 float32", "allreduce of 409600 float32 with sum on rank 1"},
		{sum(8), func() comm.Call { return comm.AllGather(floats(24), floats(8)) }, "allreduce of 8", "allgather of 8 float32 on rank 1"},
		{sum(8), func() comm.Call { return comm.AllReduce(floats(8), floats(8), op.Max) }, "with sum on rank", "with max on rank 1"},
		{sum(8), func() comm.Call { return comm.AllReduce(make([]int32, 8), make([]int32, 8), op.Sum) }, "8 float32", "8 int32 with sum on rank 1"},
		{sum(8), comm.Barrier, "allreduce of 8", "barrier on rank 1"},
		{
			func() comm.Call { return comm.Broadcast(floats(4), 0) }, func() comm.Call { return comm.Broadcast(floats(5), 0) },
			"broadcast of 4 float32, root 0 on rank 0", "broadcast of 5 float32, root 0 on rank 1",
		},
	} {
		eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
			ctx, comms := start(3)
			requireUsable(ctx, t, comms)
			errs := onAll(ctx, comms, func(rank int) comm.Call { return []func() comm.Call{test.usual, test.odd}[rank%2]() })
			require.ErrorIs(t, errs[1], comm.ErrMismatch)
			requireFailedWith(ctx, t, comms, comm.ErrMismatch, "collective 2 is", test.usualText, test.oddText)
		})
	}
}

func TestRanksThatExchangeNoMessageFindOutThatTheyDisagree(t *testing.T) {
	t.Parallel()
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		ctx, world := start(2)
		gathering, syncing, broadcasting := dupAll(ctx, t, world), dupAll(ctx, t, world), dupAll(ctx, t, world)
		var waiting comm.Requests
		for rank := range world {
			gather := func() comm.Call { return comm.Gather(make([]int, 2), []int{0}, rank) }
			waiting = append(waiting, gathering[rank].Start(ctx, gather()), syncing[rank].Start(ctx, gather().Sync(comm.AllSync, comm.MySync)))
			_ = broadcasting[rank].Do(ctx, comm.Broadcast([]int{rank}, rank)) // which may well succeed
		}
		for _, request := range waiting {
			require.ErrorIs(t, request.Wait(), comm.ErrMismatch)
		}
		requireFailedWith(ctx, t, gathering, comm.ErrMismatch, "gather of 1 int64, root 0 on rank 0", "gather of 1 int64, root 1 on rank 1")
		requireFailedWith(ctx, t, syncing, comm.ErrMismatch, "all-sync on entry", "root 0) on rank 0", "root 1) on rank 1")
		requireFailedWith(ctx, t, broadcasting, comm.ErrMismatch, "broadcast of 1 int64, root 0 on rank 0", "root 1 on rank 1")
		requireUsable(ctx, t, world)
	})
}

func TestARankThatHasLeftStillTellsItsSide(t *testing.T) {
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		ctx, comms := start(2)
		for range 100 { // more than a rank remembers
			require.NoError(t, comms[0].Do(ctx, comm.Broadcast(make([]int32, 4), 0)))
		}
		require.NoError(t, comms[0].Close())
		requireError(t, comms[1].Do(ctx, comm.Broadcast(make([]int32, 5), 0)), comm.ErrMismatch, 0,
			"collective 1 is broadcast of 5 int32, root 0 on rank 1, and broadcast of 4 int32, root 0 on rank 0")
	})
}

func TestCloseReportsAMismatchThatNoCallHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		requireUsable(ctx, t, comms)
		var err error
		for rank, c := range comms {
			err = errors.Join(err, c.Do(ctx, comm.Broadcast([]int{rank}, rank)))
		}
		for _, c := range comms {
			err = errors.Join(err, c.Close())
		}
		require.ErrorIs(t, err, comm.ErrMismatch)
		require.ErrorContains(t, err, "root 0 on rank 0")
		require.ErrorContains(t, err, "root 1 on rank 1")
	})
}

func TestADeadlineNamesTheRanksThatHadNotArrived(t *testing.T) {
	// A rank waits this long for the others to say where they are, and then gives up without their names.
	const queryLimit = 300 * time.Millisecond
	// countTimely checks the names in each case that ended within that limit, and returns how many did.
	countTimely := func(ctx context.Context, t *testing.T, world []*comm.Comm) (timely int) {
		for want, absent := range map[string][]int{"rank 3 had not arrived": {3}, "ranks 2, 5-7 had not arrived": {2, 5, 6, 7}} {
			comms := dupAll(ctx, t, world)
			deadline, cancel := context.WithCancel(ctx)
			var requests comm.Requests
			for rank, c := range comms {
				if !slices.Contains(absent, rank) {
					requests = append(requests, c.Start(expiring{deadline}, comm.AllReduce([]int{0}, []int{1}, op.Sum).Using(algo.Ring)))
				}
			}
			began := time.Now()
			cancel()
			for _, request := range requests {
				require.ErrorIs(t, request.Wait(), context.DeadlineExceeded)
			}
			if time.Since(began) >= queryLimit {
				continue
			}
			timely++
			for _, request := range requests {
				requireError(t, request.Wait(), context.DeadlineExceeded, absent[0], want)
			}
			requireFailedWith(ctx, t, comms, comm.ErrAborted, want)
		}
		return timely
	}
	runInVirtualTime(t, "virtual time", func(t *testing.T) {
		ctx, world := local(t, 8)
		assert.Equal(t, 2, countTimely(ctx, t, world))
	})
	// On a loaded machine a case may take longer, and then says nothing about the names.
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		ctx, world := start(8)
		for countTimely(ctx, t, world) == 0 {
			require.NoError(t, ctx.Err(), "no case has ended within the limit")
		}
	})
}

// expiring is a context whose deadline passes when the test says so.
type expiring struct{ context.Context }

func (e expiring) Err() error {
	if e.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func warnings() (comm.Option, *observer.ObservedLogs) {
	core, logs := observer.New(zap.WarnLevel)
	return comm.WithLogger(zap.New(core)), logs
}

func TestAStallIsLoggedWithTheAbsentRanksAndEveryRanksLastCalls(t *testing.T) {
	t.Parallel()
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		logger, logs := warnings()
		ctx, comms := start(4, logger, comm.WithStallWarning(500*time.Millisecond))
		requireUsable(ctx, t, comms)
		astray := comms[3].Start(ctx, comm.Recv([]int32{0}, 0, 7))
		var requests comm.Requests
		for _, c := range comms[:3] {
			requests = append(requests, c.Start(ctx, comm.AllReduce([]int32{0}, []int32{1}, op.Sum)))
		}
		stalled := zap.String("call", "allreduce of 1 int32 with sum") // on a busy machine the barrier may have stalled too
		require.Eventually(t, func() bool { return logs.FilterField(stalled).Len() > 0 }, time.Minute, 10*time.Millisecond)
		fields := logs.FilterField(stalled).All()[0].ContextMap()
		assert.Equal(t, "rank 3", fields["absent"])
		assert.Equal(t, []any{
			"rank 3: collective 1, barrier; receive of int32 from rank 0, tag 7",
			"ranks 0-2: collective 1, barrier; collective 2, allreduce of 1 int32 with sum",
		}, fields["lastCalls"])

		require.NoError(t, errors.Join(comms[3].Do(ctx, comm.AllReduce([]int32{0}, []int32{1}, op.Sum)), requests.WaitAll(),
			comms[0].Do(ctx, comm.Send([]int32{1}, 3, 7)), astray.Wait()), "a stall is no failure")
	})
}

func TestADeadlockOfReceivesIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, logs := warnings()
		ctx, comms := local(t, 2, logger, comm.WithStallWarning(time.Millisecond))
		stuck, cancel := context.WithCancel(ctx)
		other := comms[1].Start(stuck, comm.Recv([]byte{0}, 0, 2))
		time.AfterFunc(time.Second, cancel)
		require.ErrorIs(t, comms[0].Do(stuck, comm.Recv([]byte{0}, 1, 1)), context.Canceled)
		require.ErrorIs(t, other.Wait(), context.Canceled)
		require.Positive(t, logs.Len())
		fields := logs.All()[0].ContextMap()
		assert.EqualValues(t, 1, fields["waitingFor"])
		assert.Equal(t, []any{"rank 0: receive of uint8 from rank 1, tag 1", "rank 1: receive of uint8 from rank 0, tag 2"}, fields["lastCalls"])
	})
}

// A mute link takes what is written and delivers nothing, once it is told to.
type mute struct {
	transport.Link
	muted *atomic.Bool
}

func (l mute) Write(head, body []byte) (int, error) {
	if l.muted.Load() {
		return len(head) + len(body), nil
	}
	return l.Link.Write(head, body)
}

func TestASilentLinkFailsTheJobAfterTheLimit(t *testing.T) {
	timeToFail := func(t *testing.T, world worldMaker, limit time.Duration) time.Duration {
		var muted atomic.Bool
		links := linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return mute{l, &muted} })
		ctx, comms := world(t, 3, comm.WithTransports(links), comm.WithSilenceLimit(limit))
		requireUsable(ctx, t, comms)
		muted.Store(true)
		began := time.Now()
		require.NoError(t, comms[1].Do(ctx, comm.Send([]int{1}, 0, 0)))
		requireError(t, comms[0].Do(ctx, comm.Recv([]int{0}, 1, 0)), comm.ErrPeerLost, 1)
		requireFailedWith(ctx, t, comms, comm.ErrPeerLost, "rank 1 is out of reach from rank 0", fmt.Sprint("silent for ", limit))
		return time.Since(began)
	}
	runInVirtualTime(t, "local", func(t *testing.T) {
		const limit = 30 * time.Second
		assert.InDelta(t, limit+time.Second, timeToFail(t, local, limit), float64(time.Second), "it takes up to 2 s to confirm")
	})
	t.Parallel()
	t.Run("joined", func(t *testing.T) { timeToFail(t, joinedWorld, 500*time.Millisecond) })
}

func TestASlowRankIsNotTakenForADeadOne(t *testing.T) {
	t.Parallel()
	const slow = 3 * time.Second // the limit, and twice the time that it takes to confirm
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		ctx, comms := start(3, comm.WithSilenceLimit(500*time.Millisecond))
		requireUsable(ctx, t, comms)
		// Rank 1 is busy outside the library, and rank 2 within it.
		var once sync.Once
		dawdling := op.Func(func(a, b int) int {
			once.Do(func() { time.Sleep(slow) })
			return a + b
		})
		requests := comm.Requests{comms[0].Start(ctx, comm.Recv([]int{0}, 1, 0), comm.Recv([]int{0}, 2, 0))}
		for _, c := range comms {
			requests = append(requests, c.Start(ctx, comm.Reduce([]int{0}, []int{1}, dawdling, 2).Using(algo.Flat)))
		}
		require.NoError(t, errors.Join(requests[3].Wait(),
			comms[1].Do(ctx, comm.Send([]int{1}, 0, 0)), comms[2].Do(ctx, comm.Send([]int{1}, 0, 0)), requests.WaitAll()))
	})
}

func TestBadLimitsAndVariablesAreExplained(t *testing.T) {
	for want, option := range map[string]comm.Option{
		"give 500ms or more":    comm.WithSilenceLimit(time.Millisecond),
		"stall warning is -1ns": comm.WithStallWarning(-1),
	} {
		_, err := comm.Local(t.Context(), 1, option)
		requireError(t, err, comm.ErrInvalid, comm.NoRank, want)
	}
	for name, want := range map[string]string{"TUTTI_SILENCE": "such as 90s", "TUTTI_STALL": "such as 90s", "TUTTI_LOG": "warn or off"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "30")
			_, err := comm.Init(t.Context())
			requireError(t, err, comm.ErrInvalid, comm.NoRank, fmt.Sprintf("%s is %q", name, "30"), want)
		})
	}
	_, err := comm.Init(t.Context(), comm.WithStallWarning(-1))
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "tutti: init: ")
	t.Setenv("TUTTI_SILENCE", "100ms")
	_, err = comm.Init(t.Context())
	requireError(t, err, comm.ErrInvalid, comm.NoRank, `TUTTI_SILENCE is "100ms"; give 500ms or more`)
}
