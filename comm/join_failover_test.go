package comm_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport/mux"
)

// withoutService returns the ranks of a job whose service has closed.
func withoutService(t *testing.T, n int, options ...comm.Option) (context.Context, []*comm.Comm) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	service, id := newJob(t)
	comms, err := join(t, id, slices.Repeat([][]comm.Option{options}, n)...)
	require.NoError(t, errors.Join(err, service.Close()))
	return ctx, comms
}

func TestWithoutTheServiceADerivedCommunicatorStillFailsAlone(t *testing.T) {
	t.Parallel()
	for _, links := range append(transports(), mux.New()) {
		t.Run(links.Name(), func(t *testing.T) {
			ctx, comms := withoutService(t, 4, comm.WithTransports(links))
			other := dupAll(ctx, t, comms)
			other[1].Abort(errors.New("out of ideas"))
			requireFailedWith(ctx, t, []*comm.Comm{other[0], other[2], other[3]}, comm.ErrAborted, "out of ideas")
			requireUsable(ctx, t, comms)
		})
	}
}

func TestWithoutTheServiceRanksThatExchangeNoMessageFindOutThatTheyDisagree(t *testing.T) {
	t.Parallel()
	ctx, comms := withoutService(t, 2, comm.WithLogger(nil))
	for _, err := range onAll(ctx, comms, func(rank int) comm.Call { return comm.Broadcast([]int{0}, 1-rank) }) {
		require.ErrorContains(t, err, "root 0")
		require.ErrorContains(t, err, "root 1")
	}
}

func TestTheServicePassesFromRankToRank(t *testing.T) {
	t.Parallel()
	ctx, comms := withoutService(t, 5)
	for _, rank := range []int{4, 0, 3} {
		require.NoError(t, comms[rank].Close())
	}
	waiting := comms[1].Start(ctx, comm.Recv([]int{0}, comm.AnyRank, 0))
	comms[2].Abort(errors.New("out of ideas"))
	requireError(t, waiting.Wait(), comm.ErrAborted, 2, "out of ideas")
}

func TestASuccessorThatAbortsTellsWhyWhicheverRankIsSlow(t *testing.T) {
	t.Parallel()
	// The successor's pause is longer than Abort waits for another rank's service.
	for slowRank, pause := range []time.Duration{200 * time.Millisecond, 700 * time.Millisecond} {
		noticed := make(chan struct{})
		signal := sync.OnceFunc(func() { close(noticed) })
		core, _ := observer.New(zap.DebugLevel)
		options := make([][]comm.Option, 2)
		options[slowRank] = []comm.Option{comm.WithLogger(zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
			if strings.HasPrefix(entry.Message, "no longer in touch") {
				signal()
				time.Sleep(pause)
			}
			return nil
		})))}
		service, id := newJob(t)
		comms, err := join(t, id, options...)
		require.NoError(t, errors.Join(err, service.Close()))
		waiting := comms[0].Start(t.Context(), comm.Recv([]int{0}, comm.AnyRank, 0))
		<-noticed
		comms[1].Abort(errors.New("out of ideas"))
		requireError(t, waiting.Wait(), comm.ErrAborted, 1, "out of ideas")
	}
}

func TestRanksMayCloseAtAnyMomentOfAHandover(t *testing.T) {
	t.Parallel()
	for seed := range long.Pick[uint64](4, 12) {
		random := rand.New(rand.NewPCG(seed, 0))
		logger, logs := warnings()
		ctx, comms := withoutService(t, 6, logger, comm.WithTransports(pick(random, transports())))
		last := random.IntN(len(comms))
		pauses := random.Perm(len(comms))
		unit := time.Duration(1<<random.IntN(16)) * time.Microsecond
		errs := onEachRank(comms, func(c *comm.Comm) error {
			if c.Rank() == last {
				return c.Do(ctx, comm.Recv([]int{0}, comm.AnyRank, 0))
			}
			time.Sleep(time.Duration(pauses[c.Rank()]) * unit)
			return c.Close()
		})
		require.ErrorContains(t, errs[last], "every other rank has closed", "seed %d", seed)
		require.NoError(t, errors.Join(append(slices.Delete(errs, last, last+1), comms[last].Err())...), "seed %d", seed)
		assert.Empty(t, logs.All(), "seed %d", seed)
	}
}
