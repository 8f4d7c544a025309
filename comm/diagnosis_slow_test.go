package comm_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/tcp"
)

func TestRanksAtDifferentStagesOfOneCallAgree(t *testing.T) {
	t.Parallel()
	network := commtest.NewNetwork(t)
	ctx, world := local(t, 3, comm.WithTransports(network))
	var requests comm.Requests
	teams := [][]*comm.Comm{dupAll(ctx, t, world), dupAll(ctx, t, world)}
	network.Delay(0, 1, time.Hour)
	for i, protocol := range []algo.Algorithm{algo.ByAllToAll, algo.ByReduceScatter} {
		for _, c := range teams[i] {
			requests = append(requests, c.Start(ctx, new(comm.Inbox[int]).Exchange([]int{2}, [][]int{{1}}).Using(protocol)))
		}
	}
	time.Sleep(2 * time.Second) // until they have compared their calls
	network.Delay(0, 1, 0)
	require.NoError(t, requests.WaitAll())
}

func TestALinkFullOfUnreadOffersIsNotSilent(t *testing.T) {
	if testing.Short() {
		t.Skip("many sends")
	}
	t.Parallel()
	const sends = 60_000
	ctx, comms := local(t, 2, comm.WithTransports(tcp.New()), comm.WithSilenceLimit(500*time.Millisecond))
	requireUsable(ctx, t, comms)
	var requests comm.Requests
	for range sends {
		requests = append(requests, comms[0].Start(ctx, comm.Send([]byte{}, 1, 0).Mode(comm.Synchronous)))
	}
	time.Sleep(3 * time.Second)
	for range sends {
		require.NoError(t, comms[1].Do(ctx, comm.Recv([]byte{}, 0, 0)))
	}
	require.NoError(t, requests.WaitAll())
}

func TestALoggerMayUseTheCommunicator(t *testing.T) {
	t.Parallel()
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
}

func TestARollCallBlamesOnlyTheRankThatIsBusy(t *testing.T) {
	t.Parallel()
	ctx, world := local(t, 4)
	team, entered, release := dupAll(ctx, t, world), make(chan struct{}), make(chan struct{})
	busy := op.Func(func(a, _ int) int {
		close(entered)
		<-release
		return a
	})
	var others comm.Requests
	for _, rank := range []int{0, 2, 3} {
		to := []int{1}[:min(rank, 1)]
		others = append(others, team[rank].Start(ctx, comm.SparseReduceScatter([]int{0}, nil, to, rowsOf[int](len(to), 1), busy)))
	}
	reduced := make(chan error)
	go func() { reduced <- team[1].Do(ctx, comm.SparseReduceScatter([]int{0}, nil, nil, nil, busy)) }()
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
