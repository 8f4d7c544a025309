package recovery

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/internal/net/secure"
)

const shortSilence = 400 * time.Millisecond

func TestGenerations(t *testing.T) {
	t.Parallel()
	key := newKey()
	key.TLS = secure.Always
	ranks := newRanks(t, 6, key, 0, nil)
	recoverAll(t, ranks, []int{0, 1, 2, 3, 4, 5}, nil)
	ranks[0].exit()
	ranks[3].exit()
	recoverAll(t, ranks, []int{1, 2, 4, 5}, []int{0, 3}, 0)
	ranks[4].exit()
	recoverAll(t, ranks, []int{1, 2, 5}, []int{2})
	ranks[1].exit()
	ranks[2].exit()
	recoverAll(t, ranks, []int{5}, []int{0, 1})
}

func TestRankBlamedWronglyIsKept(t *testing.T) {
	t.Parallel()
	recoverAll(t, newRanks(t, 3, newKey(), 0, nil), []int{0, 1, 2}, nil, 0, 2)
}

func TestSlowRanksAreAwaited(t *testing.T) {
	t.Parallel()
	for _, slow := range []int{0, 2} {
		ranks, ctx := newRanks(t, 3, newKey(), shortSilence, nil), testContext(t)
		each(ranks, []int{0, 1, 2}, func(r *rank) {
			if r.original == slow {
				time.Sleep(shortSilence * 3 / 2)
			}
			r.runRecovery(ctx)
		})
		assertOneJob(t, ranks, []int{0, 1, 2})
	}
}

func TestLongWaitIsLoggedAndItsErrorNamesTheAbsent(t *testing.T) {
	t.Parallel()
	for _, quitter := range []int{1, 2} { // the leader, and a follower
		ranks := newRanks(t, 5, newKey(), 0, nil)
		ranks[0].exit()
		recoverAll(t, ranks, []int{1, 2, 3, 4}, []int{0})

		core, logs := observer.New(zap.WarnLevel)
		ranks[quitter].log, ranks[quitter].request.Stall = zap.New(core), time.Nanosecond
		ctx, cancel := context.WithCancel(testContext(t))
		var all sync.WaitGroup
		all.Go(func() { ranks[3-quitter].runRecovery(testContext(t)) })
		all.Go(func() { ranks[quitter].runRecovery(ctx) })
		assert.Eventually(t, func() bool {
			return logs.FilterField(zap.String("absent", "ranks 2, 3")).Len() > 0
		}, 20*time.Second, time.Millisecond)
		cancel()
		<-ranks[quitter].life.Done()

		each(ranks, []int{3, 4}, func(r *rank) { r.runRecovery(testContext(t)) })
		all.Wait()
		require.ErrorIs(t, ranks[quitter].err, context.Canceled)
		require.ErrorContains(t, ranks[quitter].err, "waiting for ranks 2, 3")
		assertOneJob(t, ranks, []int{3 - quitter, 3, 4})
	}
}

func TestCloseEndsRecover(t *testing.T) {
	t.Parallel()
	ranks := newRanks(t, 2, newKey(), 0, nil)
	time.AfterFunc(10*time.Millisecond, ranks[0].Close)
	ranks[0].runRecovery(testContext(t))
	require.ErrorIs(t, ranks[0].err, net.ErrClosed)
}

// The leader dies as the table goes out: rank 1 gets it, and is a generation ahead of rank 2.
func TestRanksOfTwoGenerationsMeet(t *testing.T) {
	t.Parallel()
	ranks, ctx := newRanks(t, 4, newKey(), 0, nil), testContext(t)
	ranks[3].exit()
	ahead := make(chan struct{})
	for _, r := range []*rank{ranks[0], ranks[2]} {
		r.wrap = func(join func() error) error {
			r.wrap = nil
			_ = join() // so that rank 1 gets its table
			<-ahead
			ranks[0].Close()
			r.leaveJob()
			return errors.New("no table")
		}
	}
	each(ranks, []int{0, 1, 2}, func(r *rank) {
		r.runRecovery(ctx)
		if r.original == 1 {
			assert.Equal(t, []int{3}, r.gone)
			close(ahead)
			r.runRecovery(ctx, 0)
		}
	})
	assertOneJob(t, ranks, []int{1, 2})
	assert.Equal(t, []int{0}, ranks[1].gone)
	assert.Equal(t, []int{0, 3}, ranks[2].gone)
}

func TestRankThatCannotJoinLeavesTheOthersToIt(t *testing.T) {
	t.Parallel()
	for broken, others := range [][]int{{1, 2}, {0, 2}} {
		ranks, ctx := newRanks(t, 3, newKey(), 0, nil), testContext(t)
		failure := errors.New("no transport")
		ranks[broken].wrap = func(func() error) error { return failure }
		each(ranks, []int{0, 1, 2}, func(r *rank) { r.runRecovery(ctx) })
		require.ErrorIs(t, ranks[broken].err, failure)
		assertOneJob(t, ranks, others)
	}
}

// listen returns a port at which connections queue unanswered, as at a stopped process.
func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestSilentRanksAreDropped(t *testing.T) {
	t.Parallel()
	ranks := newRanks(t, 6, newKey(), shortSilence, func(addrs []string) {
		for _, stopped := range []int{0, 1, 2, 4} {
			addrs[stopped] = listen(t).Addr().String()
		}
	})
	recoverAll(t, ranks, []int{3, 5}, []int{0, 1, 2, 4})

	// No fence has reached these, and they cannot reach each other.
	for _, resumed := range []int{0, 4} {
		r := ranks[resumed]
		r.addrs[resumed] = r.Addr()
		r.runRecovery(testContext(t), 3, 5)
		require.ErrorIs(t, r.err, ErrExcluded, "rank %d", resumed)
	}
}

func TestStoppedRankIsExcludedAfterTheOthersHaveFinished(t *testing.T) {
	t.Parallel()
	queue := listen(t)
	ranks := newRanks(t, 2, newKey(), 0, func(addrs []string) { addrs[0] = queue.Addr().String() })
	recoverAll(t, ranks, []int{1}, []int{0}, 0) // with no limit on silence, only the report of its loss ends the wait
	ranks[1].exit()

	stopped := ranks[0]
	for range 2 { // the watcher's connection and the fence
		conn, err := queue.Accept()
		require.NoError(t, err)
		stopped.listener.announceDelay(conn, 0)
		stopped.serve(conn.(*net.TCPConn), func() {})
	}
	stopped.runRecovery(testContext(t), 1)
	require.ErrorIs(t, stopped.err, ErrExcluded)
}

// A rank that resumes may find the others' ports closed before it has read their fence.
func TestAFenceIsReadBeforeJoining(t *testing.T) {
	t.Parallel()
	ranks := newRanks(t, 2, newKey(), 0, nil)
	conn, err := net.Dial("tcp", ranks[0].Addr())
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	ranks[1].exit()
	each(ranks, []int{0, 1}, func(r *rank) {
		if r.original == 0 {
			r.runRecovery(testContext(t))
			return
		}
		time.Sleep(100 * time.Millisecond)
		_, _ = secure.Client(conn, r.key, r.fenceHello(0))
	})
	require.ErrorIs(t, ranks[0].err, ErrExcluded)
}

func TestAFenceOfAnotherRankIsIgnored(t *testing.T) {
	t.Parallel()
	ranks := newRanks(t, 2, newKey(), 0, nil)
	assert.True(t, ranks[0].isFence(ranks[1].fenceHello(0)))
	assert.False(t, ranks[0].isFence(ranks[1].fenceHello(1)))
	assert.False(t, ranks[0].isFence(newRanks(t, 1, newKey(), 0, nil)[0].fenceHello(0)))
}

func TestPortsInOtherHands(t *testing.T) {
	t.Parallel()
	stranger := listen(t)
	go func() {
		for conn, err := stranger.Accept(); err == nil; conn, err = stranger.Accept() {
			_, _ = conn.Write([]byte("220 ready\r\n"))
			_ = conn.Close()
		}
	}()
	otherJob := newRanks(t, 1, newKey(), 0, nil)
	ranks := newRanks(t, 4, newKey(), 0, func(addrs []string) { addrs[0], addrs[2] = otherJob[0].Addr(), stranger.Addr().String() })
	recoverAll(t, ranks, []int{1, 3}, []int{0, 2})
	recoverAll(t, otherJob, []int{0}, nil)
}
