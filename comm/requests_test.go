package comm_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

func requireRunning(t *testing.T, r *comm.Request) {
	t.Helper()
	over, err := r.Test()
	require.NoError(t, err)
	require.False(t, over)
}

func pollToEnd(r *comm.Request) error {
	for {
		if over, err := r.Test(); over {
			return err
		}
	}
}

// receivesAcross starts three receives on one communicator, on three of one job, or on three jobs.
// release(i, n) sends n elements to the ith, which has room for one.
func receivesAcross(t *testing.T, test func(t *testing.T, rs comm.Requests, release func(i, n int))) {
	for _, across := range []string{"calls", "communicators", "jobs"} {
		t.Run(across, func(t *testing.T) {
			ctx, comms := local(t, 2)
			var rs comm.Requests
			var senders []*comm.Comm
			for tag := range 3 {
				switch across {
				case "communicators":
					comms = dupAll(ctx, t, comms)
				case "jobs":
					_, comms = local(t, 2)
				}
				rs, senders = append(rs, comms[0].Start(ctx, comm.Recv([]int{0}, 1, tag))), append(senders, comms[1])
			}
			test(t, rs, func(i, n int) { senders[i].Start(ctx, comm.Send(make([]int, n), 0, i)) })
		})
	}
}

func TestWaitAnyReportsEachRequestOnce(t *testing.T) {
	receivesAcross(t, func(t *testing.T, rs comm.Requests, release func(i, n int)) {
		for _, want := range []int{2, 0, 1} {
			i, err := rs.TestAny()
			require.NoError(t, err)
			require.Equal(t, -1, i)
			go release(want, want)
			i, err = rs.WaitAny()
			require.Equal(t, want, i)
			assert.Equal(t, want == 2, errors.Is(err, comm.ErrTruncated))
			assert.Nil(t, rs[i])
		}
		i, err := rs.WaitAny()
		require.NoError(t, err)
		assert.Equal(t, -1, i)
	})
}

func TestWaitSomeReportsAllThatAreOver(t *testing.T) {
	receivesAcross(t, func(t *testing.T, rs comm.Requests, release func(i, n int)) {
		some, err := rs.TestSome()
		require.NoError(t, err)
		assert.Empty(t, some)
		for _, i := range []int{2, 0} {
			release(i, i)
			<-rs[i].Done()
		}
		some, err = rs.WaitSome()
		require.ErrorIs(t, err, comm.ErrTruncated)
		assert.Equal(t, []int{0, 2}, some)
		go release(1, 1)
		for _, want := range [][]int{{1}, nil} {
			some, err = rs.WaitSome()
			require.NoError(t, err)
			assert.Equal(t, want, some)
		}
	})
}

func TestTestAllChangesNothingUntilAllAreOver(t *testing.T) {
	receivesAcross(t, func(t *testing.T, rs comm.Requests, release func(i, n int)) {
		release(0, 2)
		release(2, 1)
		require.ErrorIs(t, pollToEnd(rs[0]), comm.ErrTruncated)
		over, err := rs.TestAll()
		require.NoError(t, err)
		assert.False(t, over || slices.Contains(rs, nil))
		for release(1, 1); !over; {
			over, err = rs.TestAll()
		}
		require.ErrorIs(t, err, comm.ErrTruncated)
		assert.Equal(t, make(comm.Requests, 3), rs)
		require.NoError(t, rs.WaitAll())
	})
}

func TestWaitAnyEndsWithACancellationOrAClose(t *testing.T) {
	ctx, comms := local(t, 2)
	_, others := local(t, 2)
	sub := dupAll(ctx, t, comms)
	cancellable, cancel := context.WithCancel(ctx)
	defer cancel()
	never := func() comm.Call { return comm.Recv([]int{0}, 1, 0) }
	rs := comm.Requests{others[0].Start(ctx, never()), comms[0].Start(cancellable, never()), sub[0].Start(ctx, never()), comms[0].Start(ctx, never())}
	for want, end := range []func(){func() { _ = others[0].Close() }, cancel, func() { sub[1].Abort(nil) }, func() { _ = comms[0].Close() }} {
		go end()
		i, err := rs.WaitAny()
		require.Equal(t, want, i)
		require.ErrorIs(t, err, []error{comm.ErrClosed, context.Canceled, comm.ErrAborted, comm.ErrClosed}[i])
	}
}

func TestMessagesMoveWhileNobodyCalls(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 2, transport)
		got := make([]byte, 4*longCount)
		receiving := comms[1].Start(ctx, comm.Recv(got, comm.AnyRank, 0)).Done()
		sending := comms[0].Start(ctx, comm.Send(slices.Repeat([]byte{1}, len(got)), 1, 0).Mode(comm.Synchronous)).Done()
		for receiving != nil || sending != nil {
			select {
			case <-receiving:
				receiving = nil
			case <-sending:
				sending = nil
			case <-comms[0].Done():
				t.Fatal(comms[0].Err())
			}
		}
		assert.EqualValues(t, 1, got[len(got)-1])
	})
}
