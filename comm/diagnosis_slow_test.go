package comm_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
)

func TestRanksAtDifferentStagesOfOneCallAgree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := commtest.NewNetwork(t)
		ctx, world := local(t, 3, comm.WithTransports(network))
		var requests comm.Requests
		subs := [][]*comm.Comm{dupAll(ctx, t, world), dupAll(ctx, t, world)}
		network.Delay(0, 1, time.Hour)
		for i, protocol := range []algo.Algorithm{algo.ByAllToAll, algo.ByReduceScatter} {
			for _, c := range subs[i] {
				requests = append(requests, c.Start(ctx, new(comm.Inbox[int]).Exchange([]int{2}, [][]int{{1}}).Using(protocol)))
			}
		}
		time.Sleep(5 * time.Second) // until they have compared their calls
		network.Delay(0, 1, 0)
		require.NoError(t, requests.WaitAll())
	})
}

func TestALinkFullOfUnreadRTSsIsNotSilent(t *testing.T) {
	if testing.Short() {
		t.Skip("many sends")
	}
	const sends = 60_000
	test := func(t *testing.T, links transport.Transport, receives int) {
		ctx, comms := local(t, 2, comm.WithTransports(links), comm.WithSilenceLimit(500*time.Millisecond), comm.WithLogger(nil))
		requireUsable(ctx, t, comms)
		var requests comm.Requests
		for range sends {
			requests = append(requests, comms[0].Start(context.Background(), comm.Send([]byte{}, 1, 0).Mode(comm.Synchronous)))
		}
		time.Sleep(3 * time.Second)
		var received comm.Requests // together, since on a busy machine each round trip can cost a time slice
		for range receives {
			received = append(received, comms[1].Start(ctx, comm.Recv([]byte{}, 0, 0)))
		}
		require.NoError(t, errors.Join(received.WaitAll(), requests[:receives].WaitAll(), comms[0].Err(), comms[1].Err()))
		for _, c := range comms {
			c.Abort(nil) // the other sends are not over
		}
	}
	runInVirtualTime(t, "in process", func(t *testing.T) { test(t, commtest.NewNetwork(t), 100) })
	t.Run("tcp", func(t *testing.T) {
		long.Only(t)
		test(t, tcp.New(), sends)
	})
}

func TestALoggerMayUseTheCommunicator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := make(chan *comm.Comm, 1)
		core, _ := observer.New(zap.WarnLevel)
		logger := zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
			if c := <-stalled; c != nil {
				c.Abort(errors.New(entry.Message))
			}
			return nil
		}))
		ctx, comms := local(t, 2, comm.WithLogger(logger), comm.WithStallWarning(time.Millisecond))
		stalled <- comms[0]
		close(stalled)
		require.ErrorContains(t, comms[0].Do(ctx, comm.Barrier()), "a call has stalled")
		passTime(time.Second) // until Abort has returned to the logger
	})
}

// It runs alone, since the other ranks must answer in real time.
func TestAMissedDeadlineBlamesOnlyTheRankThatIsBusy(t *testing.T) {
	ctx, world := local(t, 4)
	sub, entered, release := dupAll(ctx, t, world), make(chan struct{}), make(chan struct{})
	busy := op.Func(func(a, _ int) int {
		close(entered)
		<-release
		return a
	})
	var others comm.Requests
	for _, rank := range []int{0, 2, 3} {
		to := []int{1}[:min(rank, 1)]
		others = append(others, sub[rank].Start(ctx, comm.SparseReduceScatter([]int{0}, nil, to, rowsOf[int](len(to), 1), busy)))
	}
	reduced := make(chan error)
	go func() { reduced <- sub[1].Do(ctx, comm.SparseReduceScatter([]int{0}, nil, nil, nil, busy)) }()
	<-entered
	deadline, pass := context.WithCancel(ctx)
	late := world[0].Start(expiring{deadline}, comm.Barrier())
	others = append(others, world[2].Start(ctx, comm.Barrier()), world[3].Start(ctx, comm.Barrier()))
	pass()
	err := late.Wait()
	close(release)
	_, _ = <-reduced, others.WaitAll()
	requireError(t, err, context.DeadlineExceeded, 1, "rank 1 gave no answer")
}
