package comm_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
)

func TestAGroupThatIsPartlyDoneDoesNotInviteARetry(t *testing.T) {
	for name, run := range map[string]func(context.Context, *comm.Comm, ...comm.Call) error{
		"do": func(ctx context.Context, c *comm.Comm, calls ...comm.Call) error { return c.Do(ctx, calls...) },
		"start": func(ctx context.Context, c *comm.Comm, calls ...comm.Call) error {
			return c.Start(ctx, calls...).Wait()
		},
		"prepare": func(ctx context.Context, c *comm.Comm, calls ...comm.Call) error {
			p, err := c.Prepare(calls...)
			return errors.Join(err, p.Do(ctx))
		},
		"wait all": func(ctx context.Context, c *comm.Comm, calls ...comm.Call) error {
			return comm.Requests{c.Start(ctx, calls[0]), c.Start(ctx, calls[1])}.WaitAll()
		},
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			ctx, comms := local(t, 2)
			requireUsable(ctx, t, comms)
			briefly := func(calls ...comm.Call) error {
				brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
				defer cancel()
				return run(brief, comms[0], calls...)
			}
			send, recv := comm.Send([]int{1}, 1, 0), comm.Recv([]int{0}, 1, 0)
			for sendAt, calls := range [][]comm.Call{{send, recv}, {recv, send}} {
				err := briefly(calls...)
				requireError(t, err, comm.ErrPartial, 1, "deadline exceeded")
				require.NotErrorIs(t, err, context.DeadlineExceeded)
				require.NotErrorIs(t, err, comm.ErrFailed)
				partial, _ := errors.AsType[*comm.PartialError](err)
				assert.Equal(t, []int{sendAt}, partial.Done)
			}
			err := briefly(recv, comm.Recv([]int{0}, 1, 1))
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, comm.ErrPartial, "nothing was done")
			requireUsable(ctx, t, comms)
		})
	}
}

func TestAPartlyDoneGroupKeepsOtherCauses(t *testing.T) {
	ctx, comms := local(t, 1)
	err := comms[0].Do(ctx, comm.Send([]int{1, 2}, 0, 0), comm.Recv([]int{0}, 0, 0))
	require.ErrorIs(t, err, comm.ErrPartial)
	require.ErrorIs(t, err, comm.ErrTruncated)
}

func TestACallWithNoRankLeavesAGroupUndone(t *testing.T) {
	ctx, comms := local(t, 2)
	brief, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	require.ErrorIs(t, comms[0].Do(brief, comm.Send([]int{1}, comm.NoRank, 0), comm.Recv([]int{0}, 1, 0)), context.DeadlineExceeded)
}

// A quietContext ends without a word on its channel, as if the goroutine that acts on that were slow.
type quietContext struct {
	context.Context
	ended atomic.Bool
}

func (q *quietContext) Err() error {
	if q.ended.Load() {
		return context.Canceled
	}
	return nil
}

func TestACancelledReceiveTakesNoLaterMessage(t *testing.T) {
	for name, call := range map[string]comm.Call{
		"receive":  comm.Recv([]int{0}, 1, 0),
		"any rank": comm.Recv([]int{0}, comm.AnyRank, comm.AnyTag),
		"inbox":    new(comm.Inbox[int]).Recv(1, 0),
		"layout":   comm.Recv(make([]int, 4), 1, 0).Into(layout.Vector(1, 1, 2, layout.Of[int]())),
		"probe":    comm.Probe[int](new(comm.Status), 1, 0),
	} {
		for _, mode := range []comm.SendMode{comm.Standard, comm.Synchronous} {
			ctx, comms := local(t, 2)
			quiet := &quietContext{Context: context.Background()}
			cancelled := comms[0].Start(quiet, call)
			quiet.ended.Store(true)
			sent := comms[1].Start(ctx, comm.Send([]int{7}, 0, 0).Mode(mode))
			require.ErrorIs(t, cancelled.Wait(), context.Canceled, name)
			got := []int{0}
			require.NoError(t, errors.Join(comms[0].Do(ctx, comm.Recv(got, 1, 0)), sent.Wait()), name)
			assert.Equal(t, 7, got[0], name)
		}
	}
}

func TestEveryErrorOfAFailedCommunicatorSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, call := range map[string]comm.Call{"collective": comm.Barrier(), "send": comm.Send([]int{1}, 1, 0).Mode(comm.Synchronous)} {
			for _, within := range []time.Duration{0, 100 * time.Millisecond} {
				ctx, comms := local(t, 2)
				requireUsable(ctx, t, comms)
				brief, cancel := context.WithTimeout(ctx, within)
				err := comms[0].Do(brief, call)
				cancel()
				require.ErrorIs(t, err, context.DeadlineExceeded, name)
				failed := comms[0].Err() != nil
				assert.Equal(t, name == "collective" || within > 0, failed, "%s after %v", name, within)
				assert.Equal(t, failed, errors.Is(err, comm.ErrFailed), "%s after %v", name, within)
				assert.Equal(t, failed, errors.Is(err, comm.ErrAborted), "%s after %v", name, within)
			}
		}
		ctx, comms := local(t, 2)
		require.NoError(t, comms[1].Close())
		err := comms[0].Do(ctx, comm.Recv([]int{0}, 1, 0))
		require.ErrorIs(t, err, comm.ErrPeerLost)
		require.NotErrorIs(t, err, comm.ErrFailed, "a peer has only closed")
		require.NotErrorIs(t, comms[1].Err(), comm.ErrFailed)
		require.ErrorIs(t, comms[0].Do(ctx, comm.Barrier()), comm.ErrFailed)
	})
}

func TestRequestsListTheirOwnIndexesAsDone(t *testing.T) {
	ctx, comms := local(t, 2)
	requireUsable(ctx, t, comms)
	for name, wait := range map[string]func(comm.Requests) error{
		"all":  comm.Requests.WaitAll,
		"some": func(rs comm.Requests) error { _, err := rs.WaitSome(); return err },
	} {
		brief, cancel := context.WithCancel(ctx)
		send, recv := comm.Send([]int{1}, 1, 0), comm.Recv([]int{0}, 1, 0)
		requests := comm.Requests{comms[0].Start(brief, send, recv), nil, comms[0].Start(ctx, send)}
		require.NoError(t, requests[2].Wait())
		cancel()
		<-requests[0].Done()
		partial, ok := errors.AsType[*comm.PartialError](wait(requests))
		require.True(t, ok, name)
		assert.Equal(t, []int{2}, partial.Done, name)
	}
}

func TestTheFailureOfAnotherCommunicatorAsAContextsCauseIsNotThisOnes(t *testing.T) {
	ctx, comms := local(t, 2)
	other := dupAll(ctx, t, comms)
	other[1].Abort(nil)
	cause := other[0].Do(ctx, comm.Barrier())
	ended, cancel := context.WithCancelCause(ctx)
	cancel(cause)
	err := comms[0].Do(ended, comm.Recv([]int{0}, 1, 0))
	require.ErrorIs(t, err, cause)
	require.NotErrorIs(t, err, comm.ErrFailed)
	require.NotErrorIs(t, err, comm.ErrAborted)
}
