package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func TestACallThatIsPolledOrSelectedOnIsLoggedUnlessItIsIdle(t *testing.T) {
	for name, look := range map[string]func(*comm.Request){
		"done": func(r *comm.Request) { r.Done() },
		"test": func(r *comm.Request) { _, _ = r.Test() },
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			logger, logs := warnings()
			ctx, comms := local(t, 2, logger, comm.WithStallWarning(time.Millisecond))
			idle := comms[0].Start(ctx, new(comm.Inbox[int]).Recv(1, 1).Idle(), comm.Broadcast([]int{0}, 1).Idle())
			look(idle)
			passTime(10 * time.Second)
			require.Zero(t, logs.Len())
			look(comms[0].Start(ctx, comm.Recv([]int{0}, 1, 2)))
			passTime(time.Second)
			require.Positive(t, logs.Len())
			assert.Equal(t, "receive of int64 from rank 1, tag 2", logs.All()[0].ContextMap()["call"])
			require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Send([]int{1}, 0, 1), comm.Broadcast([]int{0}, 1)), idle.Wait()))
		})
	}
}

func TestAFailureIsLoggedUnlessACallReturnsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, logs := warnings()
		ctx, comms := local(t, 4, logger)
		comms[0].Abort(errors.New("out of ideas"))
		require.Error(t, comms[1].Do(ctx, comm.Barrier()))
		<-comms[2].Done()
		require.NoError(t, errors.Join(comms[1].Close(), comms[2].Close()))
		passTime(2 * time.Second)
		require.Equal(t, 2, logs.Len(), "rank 3 makes no call, and does not close")
		var ranks []any
		for _, entry := range logs.All() {
			ranks = append(ranks, entry.ContextMap()["rank"])
			assert.Contains(t, entry.ContextMap()["error"], "out of ideas")
		}
		assert.ElementsMatch(t, []any{int64(2), int64(3)}, ranks)
	})
}

func TestAStartedCallThatFailsUnseenIsLoggedAtClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, logs := warnings()
		ctx, comms := local(t, 1, logger)
		c := comms[0]
		require.Error(t, c.Start(ctx, comm.Send([]int{1}, 8, 0)).Wait())
		withdrawn, cancel := context.WithCancel(ctx)
		given := c.Start(withdrawn, comm.Recv([]int{0}, 0, 1))
		cancel()
		<-given.Done()
		c.Start(ctx, comm.Send([]int{1}, 9, 0))
		<-c.Start(ctx, comm.Send([]int{1, 2}, 0, 0), comm.Recv([]int{0}, 0, 0)).Done()
		require.NoError(t, c.Close())
		synctest.Wait()
		require.Equal(t, 2, logs.Len())
		assert.Regexp(t, "no rank 9.*too long|too long.*no rank 9", fmt.Sprint(logs.All()[0].ContextMap(), logs.All()[1].ContextMap()))
	})
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestWarningsGoToASlogLogger(t *testing.T) {
	printed := make(lines, 16)
	ctx, comms := local(t, 2, comm.WithSlog(slog.New(slog.NewTextHandler(printed, nil))))
	onAll(ctx, comms, func(rank int) comm.Call { return comm.AllReduce(make([]int, rank+1), make([]int, rank+1), op.Sum) })
	assert.Regexp(t, `level=WARN msg="a communicator has failed" rank=\d error="ranks disagree: collective 1 is allreduce`, <-printed)
}
