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

var noMessageStatus = comm.Status{Rank: comm.NoRank, Tag: comm.AnyTag, Missing: true}

func TestReceivesAreServedInPostingOrder(t *testing.T) {
	ctx, comms := local(t, 2)
	patterns := [][2]int{{comm.AnyRank, 3}, {1, 3}, {comm.AnyRank, comm.AnyTag}, {1, comm.AnyTag}}
	for first := range patterns {
		got := make([]int, len(patterns))
		var receives comm.Requests
		for i := range got {
			p := patterns[(first+i)%len(patterns)]
			receives = append(receives, comms[0].Start(ctx, comm.Recv(got[i:i+1], p[0], p[1])))
		}
		for i := range got {
			require.NoError(t, comms[1].Do(ctx, comm.Send([]int{i}, 0, 3)))
		}
		require.NoError(t, receives.WaitAll())
		assert.Equal(t, []int{0, 1, 2, 3}, got)
	}
}

func TestWildcardsMatchNoOtherTraffic(t *testing.T) {
	ctx, comms := local(t, 2)
	sub := reversedAll(ctx, t, comms)
	var status comm.Status
	got := []int{0}
	waiting := sub[1].Start(ctx, comm.Recv(got, comm.AnyRank, comm.AnyTag).Status(&status))
	require.NoError(t, errors.Join(sub[0].Do(ctx, comm.Broadcast([]int{1}, 0)), comms[1].Do(ctx, comm.Send([]int{2}, 0, 0))))
	requireUsable(ctx, t, comms)
	requireRunning(t, waiting)
	require.NoError(t, errors.Join(sub[0].Do(ctx, comm.Send([]int{3}, 1, comm.MaxTag)), waiting.Wait()))
	assert.Equal(t, []int{3, 0, comm.MaxTag}, []int{got[0], status.Rank, status.Tag})
	require.NoError(t, sub[1].Do(ctx, comm.TryProbe[int](&status, comm.AnyRank, comm.AnyTag)))
	assert.Equal(t, noMessageStatus, status)
	require.NoError(t, sub[1].Do(ctx, comm.Broadcast(got, 0)))
	assert.Equal(t, 1, got[0])
}

func TestOneBusySenderDoesNotKeepAWildcardFromAnother(t *testing.T) {
	ctx, comms := local(t, 3)
	requireUsable(ctx, t, comms)
	const each = 20
	for _, c := range comms[1:] {
		for range each {
			require.NoError(t, c.Do(ctx, comm.Send([]byte{}, 0, 0)))
		}
	}
	heard := map[int]bool{}
	for range each {
		var status comm.Status
		require.NoError(t, comms[0].Do(ctx, comm.Recv([]byte{}, comm.AnyRank, 0).Status(&status)))
		heard[status.Rank] = true
	}
	assert.Len(t, heard, 2)
}

func TestAWildcardFailsOnceAllOthersHaveClosedAndAllIsReceived(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		for _, derived := range []bool{false, true} {
			ctx, sub := world(t, 4)
			if derived {
				sub = reversedAll(ctx, t, sub)
			}
			c, got := sub[0], []int{0}
			waiting := c.Start(ctx, comm.Recv(got, comm.AnyRank, 1))
			require.NoError(t, errors.Join(sub[1].Do(ctx, comm.Send([]int{1}, 0, 0)), sub[1].Close(), sub[2].Close()))
			requireRunning(t, waiting)
			require.NoError(t, sub[3].Close())
			requireError(t, waiting.Wait(), comm.ErrPeerLost, comm.NoRank, "every other rank has closed")
			require.NoError(t, c.Do(ctx, comm.Recv(got, comm.AnyRank, 0)))
			assert.Equal(t, 1, got[0])

			require.NoError(t, errors.Join(c.Do(ctx, comm.Send([]int{2}, 0, 0)), c.Do(ctx, comm.Recv(got, comm.AnyRank, 0))))
			assert.Equal(t, 2, got[0])
			require.NoError(t, c.Do(ctx, comm.Recv(got, comm.AnyRank, 0), comm.Send([]int{3}, 0, 0).Mode(comm.Synchronous)))
			assert.Equal(t, 3, got[0])
			requireError(t, c.Do(ctx, comm.Probe[int](nil, comm.AnyRank, 0)), comm.ErrPeerLost, comm.NoRank)
		}
	})
}

func TestTheNullRankIsOverAtOnce(t *testing.T) {
	ctx, comms := local(t, 2)
	buf, inbox := []int{7}, comm.Inbox[int]{Data: []int{1}}
	var status comm.Status
	for _, call := range []comm.Call{
		comm.Recv(buf, comm.NoRank, 3), comm.Probe[int](nil, comm.NoRank, comm.AnyTag), comm.TryProbe[int](nil, comm.NoRank, 0), inbox.Recv(comm.NoRank, 0),
	} {
		status = comm.Status{Count: 1}
		request := comms[0].Start(ctx, call.Status(&status), comm.Send(buf, comm.NoRank, 0).Mode(comm.Synchronous))
		assert.True(t, isDone(request))
		require.NoError(t, request.Wait())
		assert.Equal(t, comm.Status{Rank: comm.NoRank, Tag: comm.AnyTag}, status)
	}
	assert.Equal(t, []int{7, 0}, []int{buf[0], len(inbox.Data)})
}

func TestStatusAndProbesDescribeAMessage(t *testing.T) {
	ctx, comms := local(t, 2)
	for _, count := range []int{3, longCount + 1} {
		var status, early comm.Status
		want := comm.Status{Rank: 1, Tag: 9, Count: count, Bytes: 2 * count}
		require.NoError(t, comms[0].Do(ctx, comm.TryProbe[int16](&status, 1, 9)))
		assert.Equal(t, noMessageStatus, status)
		probing := comms[0].Start(ctx, comm.Probe[int16](&early, comm.AnyRank, comm.AnyTag))
		sending := comms[1].Start(ctx, comm.Send(make([]int16, count), 0, 9))
		require.NoError(t, probing.Wait())
		require.NoError(t, comms[0].Do(ctx, comm.TryProbe[int32](&status, 1, comm.AnyTag)))
		assert.Equal(t, []comm.Status{want, {Rank: 1, Tag: 9, Count: count / 2, Bytes: 2 * count}}, []comm.Status{early, status})

		memory := []int16{5, 5, 5}
		requireError(t, comms[0].Do(ctx, comm.Recv(memory[:2], comm.AnyRank, 9).Status(&status)), comm.ErrTruncated, 1)
		assert.Equal(t, want, status)
		assert.Equal(t, []int16{5, 5, 5}, memory)
		require.NoError(t, sending.Wait())
	}
}

func TestALoopOfTryProbesFindsAMessage(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 3, transport)
		for sender, from := range map[int]int{1: 1, 2: comm.AnyRank} {
			sending := comms[sender].Start(ctx, comm.Send([]int{1}, 0, sender))
			for status := noMessageStatus; status.Rank != sender; {
				require.NoError(t, comms[0].Do(ctx, comm.TryProbe[int](&status, from, sender)))
			}
			require.NoError(t, sending.Wait())
		}
	})
}

func TestManyInboxesShareTheMessages(t *testing.T) {
	ctx, comms := local(t, 3)
	const workers, each = 6, 8
	var sends comm.Requests
	var want []int
	for i := range workers * each {
		want = append(want, i*i*i)
		sends = append(sends, comms[i%3].Start(ctx, comm.Send(slices.Repeat([]int32{int32(i)}, i*i*i), 0, i)))
	}
	got := slices.Concat(deriveAll(t, make([]comm.Inbox[int32], workers), func(in comm.Inbox[int32]) (lengths []int, err error) {
		for len(lengths) < each && err == nil {
			var status comm.Status
			err = comms[0].Do(ctx, in.Recv(comm.AnyRank, comm.AnyTag).Status(&status))
			assert.True(t, status.Rank == status.Tag%3 && slices.Equal(in.Data, slices.Repeat([]int32{int32(status.Tag)}, status.Count)))
			lengths = append(lengths, len(in.Parts[0]))
		}
		return lengths, err
	})...)
	assert.ElementsMatch(t, want, got)
	require.NoError(t, sends.WaitAll())
}

func TestAnInboxRefusesAPartOfAnElement(t *testing.T) {
	ctx, comms := local(t, 1)
	in := comm.Inbox[int32]{Data: []int32{1}}
	requireError(t, comms[0].Do(ctx, comm.Send(make([]byte, 7), 0, 0), in.Recv(0, 0)), comm.ErrMismatch, 0, "no whole number")
	assert.Equal(t, []int32{1}, in.Data)
}

func TestAPreparedWildcardIsAWildcardAgain(t *testing.T) {
	ctx, comms := local(t, 3)
	var in comm.Inbox[byte]
	var status comm.Status
	for _, call := range []comm.Call{comm.Recv(make([]byte, 9), comm.AnyRank, comm.AnyTag), in.Recv(comm.AnyRank, comm.AnyTag)} {
		prepared, err := comms[0].Prepare(call.Status(&status))
		require.NoError(t, err)
		for i := range 6 {
			running := prepared.Start(ctx)
			requireError(t, prepared.Start(ctx).Wait(), comm.ErrInvalid, comm.NoRank, "still running")
			require.NoError(t, errors.Join(comms[i%3].Do(ctx, comm.Send(make([]byte, i), 0, i)), running.Wait()))
			assert.Equal(t, comm.Status{Rank: i % 3, Tag: i, Count: i, Bytes: i}, status)
		}
	}
}

func TestEveryKindOfReceiveCancelsCleanly(t *testing.T) {
	ctx, comms := local(t, 2)
	got := []int{0}
	for i, call := range []comm.Call{
		comm.Recv(got, comm.AnyRank, 0), comm.Recv(got, 1, comm.AnyTag), comm.Recv(got, 0, 0), new(comm.Inbox[int]).Recv(comm.AnyRank, 0),
		comm.Probe[int](nil, comm.AnyRank, 0), comm.Probe[int](nil, 1, 0),
	} {
		prepared, err := comms[0].Prepare(call)
		require.NoError(t, err)
		cancellable, cancel := context.WithCancel(ctx)
		running := prepared.Start(cancellable)
		cancel()
		<-running.Done()
		require.ErrorIs(t, running.Wait(), context.Canceled)
		require.ErrorIs(t, prepared.Do(brief(t)), context.DeadlineExceeded)
		require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Send([]int{i}, 0, 0)), comms[0].Do(ctx, comm.Recv(got, 1, 0))))
		assert.Equal(t, i, got[0])
	}
}
