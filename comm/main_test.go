package comm_test

import (
	"context"
	"flag"
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

func TestMain(m *testing.M) {
	// Only tests that mostly wait are parallel. One that computed beside them could make them miss the engine's limits
	// of 250 ms. The command line can override this number.
	_ = flag.Set("test.parallel", "12")
	_ = os.Setenv("TUTTI_LOG", "off") // the warnings of failures that tests provoke would bury a real one
	goleak.VerifyTestMain(m)
}

func transports() []transport.Transport {
	if runtime.GOOS == "linux" {
		return []transport.Transport{inproc.New(), tcp.New(), shm.New()}
	}
	return []transport.Transport{inproc.New(), tcp.New()}
}

// eachTransport runs a subtest with the option that selects each built-in transport.
func eachTransport(t *testing.T, test func(*testing.T, comm.Option)) {
	for _, tr := range transports() {
		t.Run(tr.Name(), func(t *testing.T) { test(t, comm.WithTransports(tr)) })
	}
}

// runInVirtualTime runs a subtest whose clock moves only while all its goroutines wait, so timers are free and exact.
// The test must open no socket, poll in no loop, and not sleep in a reduction or an observer, which holds a lock.
func runInVirtualTime(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// passTime lets virtual time pass, and returns once all other goroutines have done what was due by then.
func passTime(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// local returns ranks for a test that plays them all from one goroutine. The context turns a hang into a failure.
func local(t *testing.T, n int, options ...comm.Option) (context.Context, []*comm.Comm) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	comms, err := comm.Local(ctx, n, options...)
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, c := range comms {
			assert.NoError(t, c.Close())
		}
	})
	return ctx, comms
}

// onAll runs one call on every rank, and returns each rank's error.
func onAll(ctx context.Context, comms []*comm.Comm, call func(rank int) comm.Call) []error {
	var requests []*comm.Request
	for rank, c := range comms {
		requests = append(requests, c.Start(ctx, call(rank)))
	}
	var errs []error
	for _, r := range requests {
		errs = append(errs, r.Wait())
	}
	return errs
}

func requireUsable(ctx context.Context, t *testing.T, comms []*comm.Comm) {
	t.Helper()
	require.Equal(t, make([]error, len(comms)), onAll(ctx, comms, func(int) comm.Call { return comm.Barrier() }))
}

func requireError(t *testing.T, err, kind error, peer int, parts ...string) {
	t.Helper()
	require.ErrorIs(t, err, kind)
	var detail *comm.Error
	require.ErrorAs(t, err, &detail)
	assert.Equal(t, peer, detail.Peer, "%v", err)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}

func isDone(r *comm.Request) bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}
