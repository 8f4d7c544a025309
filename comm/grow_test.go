package comm_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/transport/mux"
	"github.com/tutti/tutti/transport/tcp"
)

func withinAMinute(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// replaceAll gives each rank's communicator to f at once, and returns what they get.
func replaceAll(t *testing.T, comms []*comm.Comm, f func(*comm.Comm) (*comm.Comm, error)) []*comm.Comm {
	t.Helper()
	next := make([]*comm.Comm, len(comms))
	var ranks errgroup.Group
	for i, c := range comms {
		ranks.Go(func() (err error) {
			if next[i], err = f(c); next[i] != nil && next[i] != c {
				t.Cleanup(func() { _ = next[i].Close() })
			}
			return err
		})
	}
	require.NoError(t, ranks.Wait())
	return next
}

// growBy has the ranks call Grow until so many newcomers have come by enter, and returns all by their numbers.
func growBy(t *testing.T, comms []*comm.Comm, newcomers int, enter func(context.Context) (*comm.Comm, error)) []*comm.Comm {
	t.Helper()
	ctx, size := withinAMinute(t), len(comms)+newcomers
	all := replaceAll(t, append(slices.Clone(comms), make([]*comm.Comm, newcomers)...), func(c *comm.Comm) (_ *comm.Comm, err error) {
		if c == nil {
			c, err = enter(ctx)
			assert.True(t, c.IsNewcomer() && c.Rank() >= len(comms), "%v", err)
		}
		for rank := c.Rank(); err == nil && c.Size() < size; time.Sleep(time.Millisecond) {
			c, err = c.Grow(ctx)
			assert.Equal(t, rank, c.Rank())
		}
		return c, err
	})
	slices.SortFunc(all, func(a, b *comm.Comm) int { return a.Rank() - b.Rank() })
	requireUsable(ctx, t, all)
	return all
}

func TestAJobGrowsAgainAndAgainAfterRankZeroHasGone(t *testing.T) {
	t.Parallel()
	_, id := newJob(t)
	enter := func(ctx context.Context) (*comm.Comm, error) { return comm.JoinRunning(ctx, id) }
	comms, err := join(t, id, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, comms, replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) { return c.Grow(t.Context()) }), "nobody is waiting")
	first := comms[0]
	comms = growBy(t, comms, 2, enter)
	require.ErrorIs(t, first.Err(), comm.ErrClosed)
	assert.False(t, comms[0].IsNewcomer())
	comms = growBy(t, shrinkWithout(t, comms, 0, 1), 1, enter)
	sweep(t, comms...)
}

// freeAddress is on a loopback address of its own, so that nothing takes its port.
func freeAddress(t *testing.T) string {
	free, err := net.Listen("tcp", fmt.Sprintf("127.6.%d.%d:0", rand.IntN(256), 1+rand.IntN(254)))
	if err != nil {
		t.Skip("this system has only one loopback address")
	}
	require.NoError(t, free.Close())
	return free.Addr().String()
}

func TestAJoinAddressNeedsNoServiceAndPassesFromRankToRank(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	at := comm.WithJoinAddress(address, "right")
	enter := func(ctx context.Context) (*comm.Comm, error) { return comm.JoinRunning(ctx, bootstrap.ID{}, at) }
	ctx, comms := local(t, 1, at)
	comms = growBy(t, comms, 2, enter)
	_, err := comm.JoinRunning(ctx, bootstrap.ID{}, comm.WithJoinAddress(address, "wrong"))
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "wrong secret")
	growBy(t, shrinkWithout(t, comms, 0), 1, enter)
}

func TestNewcomersThatCannotJoinLeaveTheJobAsItWas(t *testing.T) {
	t.Parallel()
	ctx := withinAMinute(t)
	_, id := newJob(t)
	options := []comm.Option{comm.WithTransports(tcp.New()), comm.WithLogger(nil)}
	comms, err := join(t, id, options, options)
	require.NoError(t, err)
	for _, newcomer := range []func(){
		func() {
			_, err := comm.JoinRunning(ctx, id, comm.WithTransports(mux.New()))
			assert.ErrorIs(t, err, comm.ErrMismatch)
		},
		func() { // it dies as it is invited
			if invitation, err := control.Apply(ctx, control.ID(id), control.NoRank); assert.NoError(t, err) {
				invitation.Close()
			}
		},
	} {
		over := make(chan struct{})
		go func() { defer close(over); newcomer() }()
		for !isClosed(over) {
			require.Equal(t, comms, replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) { return c.Grow(ctx) }))
		}
	}
	requireUsable(ctx, t, comms)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestJoiningARunningJobSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	_, id := newJob(t)
	for advice, option := range map[string]comm.Option{
		"no place at which to wait": {},
		"lacks its hosts":           comm.WithJoinAddress(":7001", "s"),
		"no secret":                 comm.WithJoinAddress("localhost:7001", ""),
		"from 1 to 65535":           comm.WithJoinAddress("[::1]:http", "s"),
		"64":                        comm.WithJoinAddress("localhost[1-99]:7001", "s"),
	} {
		_, err := comm.JoinRunning(t.Context(), bootstrap.ID{}, option)
		requireError(t, err, comm.ErrInvalid, comm.NoRank, advice)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := comm.JoinRunning(ctx, id)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestALateRankIsEvictedAndToldSo(t *testing.T) {
	t.Parallel()
	for late := range 2 { // the lowest rank would lead the recovery
		withRanks(t, 3, func(t *testing.T, comms []*comm.Comm) {
			ctx := withinAMinute(t)
			others := replaceAll(t, slices.Delete(slices.Clone(comms), late, late+1), func(c *comm.Comm) (*comm.Comm, error) {
				next, gone, err := c.Evict(ctx, time.Millisecond)
				assert.Equal(t, []int{late}, gone)
				return next, err
			})
			requireUsable(ctx, t, others)
			_, err := comms[late].Agree(ctx, true)
			require.ErrorIs(t, err, comm.ErrEvicted)
			_, _, err = comms[late].Shrink(ctx)
			require.ErrorIs(t, err, comm.ErrEvicted)
			requireError(t, err, comm.ErrAborted, comm.NoRank, "evicted")
		})
	}
}

func TestARankThatIsInAnAgreementJoinsAnEviction(t *testing.T) {
	t.Parallel()
	for late := range 2 {
		withRanks(t, 3, func(t *testing.T, comms []*comm.Comm) {
			ctx := withinAMinute(t)
			replaceAll(t, slices.Delete(slices.Clone(comms), late, late+1), func(c *comm.Comm) (*comm.Comm, error) {
				if c.Rank() < 2 {
					ok, err := c.Agree(ctx, true)
					assert.True(t, err == nil && !ok, "%v", err)
				}
				next, gone, err := c.Evict(ctx, time.Millisecond)
				assert.Equal(t, []int{late}, gone)
				return next, err
			})
		})
	}
}

func TestAnEarlyRankEvictsNobody(t *testing.T) {
	t.Parallel()
	withRanks(t, 3, func(t *testing.T, comms []*comm.Comm) {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, _, err := comms[1].Evict(ctx, time.Millisecond)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		shrinkWithout(t, comms, 1)
	})
}

func TestAnEvictedRankThatIsStuckGivesUpTheJoinAddress(t *testing.T) {
	t.Parallel()
	at := comm.WithJoinAddress(freeAddress(t), "secret")
	enter := func(ctx context.Context) (*comm.Comm, error) { return comm.JoinRunning(ctx, bootstrap.ID{}, at) }
	ctx, comms := local(t, 1, at, comm.WithLogger(nil))
	comms = growBy(t, comms, 1, enter)
	alone, _, err := comms[1].Evict(ctx, time.Millisecond)
	require.NoError(t, err)
	defer func() { _ = alone.Close() }()
	growBy(t, []*comm.Comm{alone}, 1, enter)
}
