package comm_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A worldMaker is like local.
type worldMaker func(t *testing.T, n int, options ...comm.Option) (context.Context, []*comm.Comm)

// joinedWorld is local with a bootstrap service.
func joinedWorld(t *testing.T, n int, options ...comm.Option) (context.Context, []*comm.Comm) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	_, id := newJob(t)
	comms, err := join(t, id, slices.Repeat([][]comm.Option{options}, n)...)
	require.NoError(t, err)
	return ctx, comms
}

// localAndJoined runs a test on both kinds of job, since control events travel differently in them.
func localAndJoined(t *testing.T, test func(*testing.T, worldMaker)) {
	for name, world := range map[string]worldMaker{"local": local, "joined": joinedWorld} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, world)
		})
	}
}

// tryToDerive makes a blocking collective call on every rank.
func tryToDerive[From, To any](parents []From, derive func(From) (To, error)) ([]To, []error) {
	children, errs := make([]To, len(parents)), make([]error, len(parents))
	var ranks sync.WaitGroup
	for i, c := range parents {
		ranks.Go(func() { children[i], errs[i] = derive(c) })
	}
	ranks.Wait()
	return children, errs
}

func deriveAll[From, To any](t *testing.T, parents []From, derive func(From) (To, error)) []To {
	t.Helper()
	children, errs := tryToDerive(parents, derive)
	require.NoError(t, errors.Join(errs...))
	return children
}

func dupAll(ctx context.Context, t *testing.T, parents []*comm.Comm) []*comm.Comm {
	t.Helper()
	return deriveAll(t, parents, func(c *comm.Comm) (*comm.Comm, error) { return c.Dup(ctx) })
}

// reversedAll derives communicators whose ranks differ from the job's, so that a confusion of the two shows.
func reversedAll(ctx context.Context, t *testing.T, parents []*comm.Comm) []*comm.Comm {
	t.Helper()
	children := deriveAll(t, parents, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(ctx, 0, -c.Rank()) })
	slices.Reverse(children)
	return children
}

// requireMembers checks that some ranks of a parent, in this order, make up one working communicator.
func requireMembers(ctx context.Context, t *testing.T, children []*comm.Comm, members ...int) {
	t.Helper()
	var sub []*comm.Comm
	var got [][]int
	for rank, member := range members {
		require.Equal(t, []int{rank, len(members)}, []int{children[member].Rank(), children[member].Size()})
		sub, got = append(sub, children[member]), append(got, make([]int, len(members)))
	}
	require.NoError(t, errors.Join(onAll(ctx, sub, func(rank int) comm.Call { return comm.AllGather(got[rank], members[rank:rank+1]) })...))
	require.Equal(t, slices.Repeat([][]int{members}, len(members)), got)
}

func TestSplitOrdersByKeyAndThenByRank(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 7)
		colors, keys := []int{9, 5, 9, comm.NoColor, 9, 5, 0}, []int{2, 0, -9, 0, 2, 0, 0}
		parts := deriveAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(ctx, colors[c.Rank()], keys[c.Rank()]) })
		requireMembers(ctx, t, parts, 2, 0, 4)
		requireMembers(ctx, t, parts, 1, 5)
		requireMembers(ctx, t, parts, 6)
		assert.Nil(t, parts[3])

		again := deriveAll(t, []*comm.Comm{parts[2], parts[0], parts[4]}, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(ctx, c.Rank()%2, -c.Rank()) })
		requireMembers(ctx, t, again, 2, 0)
		assert.Equal(t, 4, again[0].Group().Translate(0, comms[2].Group()))

		requireMembers(ctx, t, dupAll(ctx, t, comms), 0, 1, 2, 3, 4, 5, 6)
		requireMembers(ctx, t, deriveAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) { return c.SplitByHost(ctx) }), 0, 1, 2, 3, 4, 5, 6)
	})
}

func TestCreateFollowsTheGroup(t *testing.T) {
	ctx, comms := local(t, 5)
	create := func(members ...[]int) ([]*comm.Comm, []error) {
		return tryToDerive(comms, func(c *comm.Comm) (*comm.Comm, error) {
			g, err := c.Group().Include(members[c.Rank()]...)
			if err != nil {
				return nil, err
			}
			return c.Create(ctx, g)
		})
	}
	a, b := []int{3, 0}, []int{1, 4}
	children, errs := create(a, b, a, a, b)
	require.NoError(t, errors.Join(errs...))
	requireMembers(ctx, t, children, a...)
	requireMembers(ctx, t, children, b...)
	assert.Nil(t, children[2])

	for want, members := range map[string][][]int{
		"ask for different communicators": {{0, 1, 2}, {0, 2, 1}, {0, 1, 2}, nil, nil},
		"of 2 ranks, and 1 ask":           {a, nil, nil, nil, nil},
	} {
		children, errs = create(members...)
		assert.Equal(t, make([]*comm.Comm, 5), children)
		for _, err := range errs {
			requireError(t, err, comm.ErrMismatch, comm.NoRank, "create", want)
		}
		requireUsable(ctx, t, comms)
	}
}

func TestTheRanksOfALocalJobMayShareAGroup(t *testing.T) {
	ctx, comms := local(t, 3)
	g, err := comms[0].Group().Include(2, 1)
	require.NoError(t, err)
	children := deriveAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) { return c.Create(ctx, g) })
	requireMembers(ctx, t, children, 2, 1)
	assert.Nil(t, children[0])
}

func TestCreateRefusesOutsiders(t *testing.T) {
	ctx, comms := local(t, 3)
	_, strangers := local(t, 2)
	pair := deriveAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(ctx, c.Rank()/2, 0) })[:2]
	for _, g := range []comm.Group{comms[0].Group(), strangers[0].Group()} {
		_, errs := tryToDerive(pair, func(c *comm.Comm) (*comm.Comm, error) { return c.Create(ctx, g) })
		for _, err := range errs {
			requireError(t, err, comm.ErrInvalid, comm.NoRank, "ranks that this communicator lacks")
		}
		requireUsable(ctx, t, pair)
	}
	_, err := pair[0].Create(ctx, strangers[0].Group())
	require.ErrorIs(t, err, comm.ErrInvalid)
	_, err = pair[1].Create(ctx, pair[1].Group())
	requireError(t, err, comm.ErrAborted, 0, "could not take part")
	requireUsable(ctx, t, comms)
}

func TestADerivedCommunicatorFailsAlone(t *testing.T) {
	cause := errors.New("out of ideas")
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 3)
		sibling := dupAll(ctx, t, comms)
		for name, way := range map[string]struct {
			fail func(sub []*comm.Comm)
			kind error
		}{
			"rank 0 aborted it: out of ideas": {func(sub []*comm.Comm) { sub[0].Abort(cause) }, comm.ErrAborted},
			"rank 0 cancelled its barrier": {func(sub []*comm.Comm) {
				cancellable, cancel := context.WithCancel(ctx)
				defer cancel()
				sub[0].Start(cancellable, comm.Barrier())
			}, comm.ErrAborted},
			"rank 0 closed its communicator during barrier": {func(sub []*comm.Comm) {
				sub[0].Start(ctx, comm.Barrier())
				assert.ErrorContains(t, sub[0].Close(), "dropped started calls that were not over (barrier)")
			}, comm.ErrPeerLost},
		} {
			sub := reversedAll(ctx, t, comms)
			child := dupAll(ctx, t, sub)
			got := []int{0}
			bystander, victim := sibling[1].Start(ctx, comm.Recv(got, comm.AnyRank, 0)), sub[1].Start(ctx, comm.Recv([]int{0}, 2, 0))
			require.NoError(t, sub[2].Err())
			way.fail(sub)
			requireError(t, victim.Wait(), way.kind, 0, name, "receive on rank 1")
			<-sub[2].Done()
			requireError(t, sub[2].Err(), way.kind, 0, name)
			require.NoError(t, errors.Join(sibling[2].Do(ctx, comm.Send([]int{7}, 1, 0)), bystander.Wait()))
			assert.Equal(t, 7, got[0])
			requireUsable(ctx, t, child)
			requireUsable(ctx, t, comms)
		}
	})
}

func TestAbortEndsRunningCallsAndCloses(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 2)
		child := reversedAll(ctx, t, comms)
		cause := errors.New("out of ideas")
		running := comms[0].Start(ctx, comm.Send(make([]byte, longCount), 1, 0))
		comms[0].Abort(cause)
		comms[0].Abort(nil)
		requireError(t, running.Wait(), comm.ErrAborted, comm.NoRank)
		require.ErrorIs(t, running.Wait(), cause)
		require.ErrorIs(t, comms[0].Err(), comm.ErrClosed)
		<-child[0].Done()
		requireError(t, comms[1].Err(), comm.ErrAborted, 0, "out of ideas")
		requireError(t, child[0].Err(), comm.ErrAborted, 1, "in the whole job", "out of ideas")
		_, err := child[0].Dup(ctx)
		requireError(t, err, comm.ErrAborted, 1, "dup on rank 0")
	})
}

func TestClosingTheWorldClosesAllThatCameFromIt(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 3)
		middle := dupAll(ctx, t, comms)
		child := reversedAll(ctx, t, middle)
		for _, c := range middle {
			require.NoError(t, errors.Join(c.Close(), c.Close()))
			require.ErrorIs(t, c.Err(), comm.ErrClosed)
		}
		requireUsable(ctx, t, child)

		waiting := child[2].Start(ctx, comm.Recv([]int{0}, comm.AnyRank, 0))
		require.NoError(t, comms[0].Close())
		<-child[2].Done()
		require.ErrorIs(t, waiting.Wait(), comm.ErrClosed)
		require.NoError(t, child[2].Close())
		requireError(t, child[0].Do(ctx, comm.Recv([]int{0}, 2, 0)), comm.ErrPeerLost, 2, "rank 2 has closed")
		for _, err := range onAll(ctx, child[:2], func(int) comm.Call { return comm.Barrier() }) {
			requireError(t, err, comm.ErrPeerLost, 2)
		}
		require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Send([]int{1}, 2, 0)), comms[2].Do(ctx, comm.Recv([]int{0}, 1, 0))))
	})
}

// requireAllLearnOfAClose needs enough ranks that making the communicator has not linked all pairs.
func requireAllLearnOfAClose(ctx context.Context, t *testing.T, sub []*comm.Comm) {
	require.NoError(t, errors.Join(sub[0].Do(ctx, comm.Send([]int{5}, 1, 0)), sub[0].Close()))
	for _, c := range sub[1:] {
		requireError(t, c.Do(ctx, comm.Recv([]int{0}, 0, 1)), comm.ErrPeerLost, 0, "rank 0 has closed")
		requireError(t, c.Do(ctx, comm.Probe[int](nil, 0, 1)), comm.ErrPeerLost, 0, "rank 0 has closed")
		requireError(t, c.Do(ctx, comm.Send([]int{0}, 0, 1)), comm.ErrPeerLost, 0, "rank 0 has closed")
		require.NoError(t, c.Err())
	}
	got := []int{0}
	require.NoError(t, sub[1].Do(ctx, comm.Recv(got, 0, 0)))
	assert.Equal(t, 5, got[0])
}

func TestMembersWithAndWithoutALinkLearnOfAClose(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 8)
		sub := reversedAll(ctx, t, comms)
		requireAllLearnOfAClose(ctx, t, sub)
		requireError(t, sub[3].Do(ctx, comm.Barrier()), comm.ErrPeerLost, 0, "rank 0 closed its communicator")
		requireUsable(ctx, t, comms)
	})
}

func TestMembersLearnOfACloseWithoutTheService(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	service, id := newJob(t)
	comms, err := join(t, id, make([][]comm.Option, 8)...)
	require.NoError(t, err)
	require.NoError(t, service.Close())
	requireAllLearnOfAClose(ctx, t, reversedAll(ctx, t, comms))
	requireUsable(ctx, t, comms)
}

func TestASendThatWaitsEndsWhenItsReceiverCloses(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 2)
		sub := reversedAll(ctx, t, comms)
		sends := comm.Requests{
			sub[0].Start(ctx, comm.Send(make([]byte, longCount), 1, 0)),
			sub[0].Start(ctx, comm.Send([]byte{}, 1, 1).Mode(comm.Synchronous)),
		}
		require.NoError(t, errors.Join(sub[1].Do(ctx, comm.Probe[byte](nil, 0, 0)), sub[1].Close()))
		for _, send := range sends {
			requireError(t, send.Wait(), comm.ErrPeerLost, 1, "rank 1 has closed")
		}
		require.NoError(t, sub[0].Err())
		requireUsable(ctx, t, comms)
	})
}

func TestARankThatGetsACommunicatorLearnsIfAnotherDidNot(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 3)
		for round := range 60 {
			parent := dupAll(ctx, t, comms)
			hasty, cancel := context.WithTimeout(ctx, time.Duration(round*round)*100*time.Nanosecond)
			children, errs := tryToDerive(parent, func(c *comm.Comm) (*comm.Comm, error) {
				if c.Rank() == round%3 {
					return c.Dup(hasty)
				}
				return c.Dup(ctx)
			})
			cancel()
			for _, c := range children {
				if c != nil && errors.Join(errs...) != nil {
					require.ErrorIs(t, c.Do(ctx, comm.Recv([]int{0}, comm.AnyRank, 0)), comm.ErrAborted)
				}
			}
		}
		requireUsable(ctx, t, comms)
	})
}

func TestCommunicatorsAreMadeAtOnceFromDifferentParents(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 4)
		parents := slices.Concat(comms, dupAll(ctx, t, comms), reversedAll(ctx, t, comms), dupAll(ctx, t, comms))
		deriveAll(t, parents, func(parent *comm.Comm) (_ struct{}, err error) {
			which := slices.Index(parents, parent) / 4
			for round := 0; round < 20 && err == nil; round++ {
				var c *comm.Comm
				if c, err = parent.Split(ctx, parent.Rank()>>(round%2)&1, 0); err == nil {
					sum, failure := comm.AllReduceOne(ctx, c, 100*which+round, op.Sum)
					assert.Equal(t, 2*(100*which+round), sum)
					err = errors.Join(failure, c.Close())
				}
			}
			return
		})
	})
}

func TestFinalizeWaitsForWhatWasStarted(t *testing.T) {
	ctx, comms := local(t, 2)
	sub := dupAll(ctx, t, comms)
	require.NoError(t, sub[0].SetSendBuffer(ctx, longCount))
	require.NoError(t, sub[0].Do(ctx, comm.Send(slices.Repeat([]byte{1}, longCount), 1, 0).Mode(comm.Buffered)))
	started := comm.Requests{sub[0].Start(ctx, comm.Barrier()), comms[0].Start(ctx, comm.Send([]int{2}, 1, 0).Mode(comm.Synchronous))}
	finalized := make(chan error)
	go func() { finalized <- comms[0].Finalize(ctx) }()
	bytes, number := make([]byte, longCount), []int{0}
	require.NoError(t, errors.Join(
		sub[1].Do(ctx, comm.Barrier()), comms[1].Do(ctx, comm.Recv(number, 0, 0)), sub[1].Do(ctx, comm.Recv(bytes, 0, 0)),
		<-finalized, started.WaitAll()))
	assert.Equal(t, []int{1, 2}, []int{int(bytes[longCount-1]), number[0]})
	require.ErrorIs(t, sub[0].Err(), comm.ErrClosed)
	require.NoError(t, comms[0].Finalize(ctx), "as with Close, a second one does nothing")
}

func TestFinalizeClosesWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		sub := dupAll(ctx, t, comms)
		comms[0].Start(ctx, comm.Recv([]int{0}, 1, 0)) // is on another communicator
		require.NoError(t, sub[0].Finalize(ctx))

		sub = dupAll(ctx, t, comms)
		require.NoError(t, sub[0].SetSendBuffer(ctx, longCount))
		require.NoError(t, sub[0].Do(ctx, comm.Send(make([]byte, longCount), 1, 0).Mode(comm.Buffered)))
		waiting := sub[0].Start(ctx, comm.Recv([]int{0}, 1, 0))
		err := sub[0].Finalize(brief(t))
		requireError(t, err, context.DeadlineExceeded, 1, "finalize on rank 0", "a buffered message was not received")
		require.ErrorIs(t, waiting.Wait(), comm.ErrClosed)
		<-sub[1].Done()
		requireError(t, sub[1].Finalize(ctx), comm.ErrPeerLost, 0)
	})
}

func TestOneGoroutineJoinsAsSeveralRanks(t *testing.T) {
	_, id := newJob(t)
	first := comm.StartJoin(t.Context(), id, 0, 2)
	select {
	case <-first.Done():
		t.Fatal("it is over before the other rank has come")
	default:
	}
	var comms []*comm.Comm
	for _, j := range []*comm.Joining{first, comm.StartJoin(t.Context(), id, 1, 2)} {
		<-j.Done()
		c, err := j.Wait()
		require.NoError(t, err)
		again, _ := j.Wait()
		assert.Same(t, c, again)
		comms = append(comms, c)
	}
	requireMembers(t.Context(), t, comms, 0, 1)
	require.NoError(t, errors.Join(comms[0].Close(), comms[1].Close()))

	_, id = newJob(t)
	_, err := comm.StartJoin(brief(t), id, 0, 2).Wait()
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestStartInitAloneIsAWorldOfOne(t *testing.T) {
	setJobEnv(t, "", "", "", "")
	c, err := comm.StartInit(t.Context()).Wait()
	require.NoError(t, err)
	assert.Equal(t, 1, c.Size())
	require.NoError(t, c.Close())
}

func TestTheVersionIsNeverEmpty(t *testing.T) {
	assert.Regexp(t, `^(\(devel\)|v\d+\.\d+\.\d+.*)$`, comm.Version())
}

func TestASplitPhaseBarrierComparesIDs(t *testing.T) {
	ctx, comms := local(t, 3)
	const anonymous = comm.AnyID
	for _, k := range []struct {
		ids  [3]int
		want error
	}{
		{[3]int{7, 7, 7}, nil}, {[3]int{anonymous, 0, anonymous}, nil}, {[3]int{1, anonymous, 2}, comm.ErrMismatch},
		{[3]int{anonymous, anonymous, anonymous}, nil}, {[3]int{-1, -1, 0}, comm.ErrMismatch}, {[3]int{-1, anonymous, -1}, nil},
	} {
		var notified comm.Requests
		for rank, c := range comms {
			for _, earlier := range notified {
				requireRunning(t, earlier)
			}
			notified = append(notified, c.Start(ctx, comm.BarrierID(k.ids[rank])))
		}
		require.ErrorIs(t, pollToEnd(notified[0]), k.want, k.ids)
		for _, r := range notified {
			require.ErrorIs(t, r.Wait(), k.want, k.ids)
		}
	}
}

func TestSplitByHostWithInterleavedHosts(t *testing.T) {
	ctx, comms := local(t, 5)
	comm.PretendHosts(comms[0], 0, 1, 0, 3, 1)
	hosts := deriveAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) { return c.SplitByHost(ctx) })
	requireMembers(ctx, t, hosts, 0, 2)
	requireMembers(ctx, t, hosts, 1, 4)
	requireMembers(ctx, t, hosts, 3)
}
