package comm_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

func TestASynchronousSendWaitsForItsMatch(t *testing.T) {
	ctx, comms := local(t, 2)
	for _, length := range []int{0, 1, longCount} {
		for to, receiver := range comms {
			sending := comms[0].Start(ctx, comm.Send(slices.Repeat([]byte{9}, length), to, 0).Mode(comm.Synchronous))
			require.NoError(t, receiver.Do(ctx, comm.Probe[byte](nil, 0, 0)))
			requireUsable(ctx, t, comms)
			requireRunning(t, sending)
			got := make([]byte, length)
			require.NoError(t, errors.Join(receiver.Do(ctx, comm.Recv(got, 0, 0)), sending.Wait()))
			assert.NotContains(t, string(got), "\x00")
		}
	}
}

func TestOrderHoldsAcrossModesAndLengths(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 2, transport)
		require.NoError(t, comms[0].SetSendBuffer(ctx, 2*longCount))
		var sends comm.Requests
		var lengths []int
		for _, mode := range []comm.SendMode{comm.Buffered, comm.Synchronous, comm.Ready, comm.Standard} {
			for _, length := range []int{longCount, 1, 0} {
				sends = append(sends, comms[0].Start(ctx, comm.Send(make([]byte, length), 1, len(sends)).Mode(mode)))
				lengths = append(lengths, length)
			}
		}
		got := make([]byte, longCount)
		for tag, length := range lengths {
			var status comm.Status
			require.NoError(t, comms[1].Do(ctx, comm.Recv(got, 0, comm.AnyTag).Status(&status)))
			require.Equal(t, comm.Status{Rank: 0, Tag: tag, Count: length, Bytes: length}, status)
		}
		require.NoError(t, sends.WaitAll())
	})
}

func TestABufferedSendNeverWaits(t *testing.T) {
	ctx, comms := local(t, 2)
	c, data := comms[0], slices.Repeat([]byte{1}, longCount)
	buffered := func(buf []byte) comm.Call { return comm.Send(buf, 1, 0).Mode(comm.Buffered) }
	requireError(t, c.Do(ctx, buffered(nil)), comm.ErrNoRoom, comm.NoRank, "SetSendBuffer")
	require.NoError(t, c.Do(ctx, comm.Send(data, comm.NoRank, 0).Mode(comm.Buffered)))
	require.ErrorIs(t, c.SetSendBuffer(ctx, -1), comm.ErrInvalid)

	require.NoError(t, c.SetSendBuffer(ctx, longCount+10))
	require.NoError(t, c.Do(ctx, buffered(data)))
	clear(data)
	requireError(t, c.Do(ctx, buffered(data[:11])), comm.ErrNoRoom, comm.NoRank, "needs 11 bytes, and 10 of")
	require.ErrorIs(t, c.Do(ctx, buffered(data[:6]), buffered(data[:5])), comm.ErrNoRoom, "neither is sent")
	require.ErrorIs(t, c.SetSendBuffer(brief(t), 0), context.DeadlineExceeded)
	require.NoError(t, c.Do(ctx, buffered(data[:10])), "the room is as it was")

	detached := make(chan error)
	go func() { detached <- c.SetSendBuffer(ctx, 0) }()
	var first, second comm.Inbox[byte]
	require.NoError(t, errors.Join(comms[1].Do(ctx, first.Recv(0, 0), second.Recv(0, 0)), <-detached))
	assert.Equal(t, []int{longCount, 1, 10}, []int{len(first.Data), int(slices.Min(first.Data)), len(second.Data)})
	require.ErrorIs(t, c.Do(ctx, buffered(nil)), comm.ErrNoRoom)
}

func TestRoomComesBackAsBufferedSendsGo(t *testing.T) {
	ctx, comms := local(t, 2)
	out, in := make([]byte, 300<<10), make([]byte, 300<<10)
	require.NoError(t, comms[0].SetSendBuffer(ctx, len(out)))
	send, err := comms[0].Prepare(comm.Send(out, 1, 0).Mode(comm.Buffered))
	require.NoError(t, err)
	for i := range byte(20) {
		out[0] = i
		require.NoError(t, errors.Join(send.Do(ctx), comms[1].Do(ctx, comm.Recv(in, 0, 0))))
		require.Equal(t, i, in[0])
	}
}

func TestAFailedBufferedSendIsReportedOnceLater(t *testing.T) {
	ctx, comms := local(t, 2)
	for name, report := range map[string]func(*comm.Comm) error{
		"buffered send": func(c *comm.Comm) error { return c.SetSendBuffer(ctx, 0) },
		"finalize":      func(c *comm.Comm) error { return c.Finalize(ctx) },
		"close":         (*comm.Comm).Close,
	} {
		sub := dupAll(ctx, t, comms)
		require.NoError(t, sub[0].SetSendBuffer(ctx, longCount))
		require.NoError(t, errors.Join(sub[0].Do(ctx, comm.Send(make([]byte, longCount), 1, 0).Mode(comm.Buffered)), sub[1].Close()))
		require.NoError(t, comms[0].SetSendBuffer(ctx, 0), "another communicator has its own")
		requireError(t, report(sub[0]), comm.ErrPeerLost, 1, name+" on rank 0", "a buffered message was not sent")
		require.NoError(t, sub[0].Close())
	}
}

func TestCloseDeliversBufferedSends(t *testing.T) {
	ctx, comms := local(t, 2)
	require.NoError(t, comms[0].SetSendBuffer(ctx, longCount))
	require.NoError(t, comms[0].Do(ctx, comm.Send(slices.Repeat([]byte{4}, longCount), 1, 0).Mode(comm.Buffered)))
	closed, got := make(chan error), make([]byte, longCount)
	go func() { closed <- comms[0].Close() }()
	require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Recv(got, 0, 0)), <-closed))
	assert.EqualValues(t, 4, slices.Min(got))
}

func TestACancelledSynchronousSendFailsItsCommunicatorAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		sub := dupAll(ctx, t, comms)
		cancellable, cancel := context.WithCancel(ctx)
		sending := sub[0].Start(cancellable, comm.Send([]int{}, 1, 0).Mode(comm.Synchronous))
		cancel()
		requireError(t, sending.Wait(), context.Canceled, 1)
		<-sub[1].Done()
		requireError(t, sub[1].Err(), comm.ErrAborted, 0, "cancelled its send")
		requireUsable(ctx, t, comms)
	})
}

func TestASendAndAReceiveMayShareABuffer(t *testing.T) {
	ctx, comms := local(t, 2)
	requireUsable(ctx, t, comms)
	for _, length := range []int{1, longCount} {
		for _, receiveFirst := range []bool{false, true} {
			buf, got := slices.Repeat([]byte{1}, length), make([]byte, length)
			calls := []comm.Call{comm.Send(buf, 1, 0), comm.Recv(buf, 1, 0)}
			if receiveFirst {
				slices.Reverse(calls)
			}
			prepared, err := comms[0].Prepare(calls...)
			require.NoError(t, err)
			for i, run := range []func(context.Context) error{
				func(ctx context.Context) error { return comms[0].Do(ctx, calls...) }, prepared.Do, prepared.Do,
			} {
				other := comms[1].Start(ctx, comm.Send(slices.Repeat([]byte{byte(i + 2)}, length), 0, 0), comm.Recv(got, 0, 0))
				require.NoError(t, errors.Join(run(ctx), other.Wait()))
				require.Equal(t, []byte{byte(i + 1), byte(i + 1), byte(i + 2)}, []byte{slices.Min(got), slices.Max(got), slices.Min(buf)})
			}
		}
	}
}

func TestMessagesHoldAnyPointerFreeType(t *testing.T) {
	type particle struct {
		Position [3]float64
		Alive    bool
		kind     struct{ major, minor int16 }
	}
	type labelled struct {
		Inner [2]struct{ Label string }
	}
	ctx, comms := local(t, 1)
	c, sent, got := comms[0], []particle{{Alive: true}, {Position: [3]float64{1, 2, 3}}}, make([]particle, 2)
	sent[1].kind.major, sent[1].kind.minor = 4, 5
	require.NoError(t, c.Do(ctx, comm.Send(sent, 0, 0), comm.Recv(got, 0, 0)))
	assert.Equal(t, sent, got)
	for _, call := range []comm.Call{
		comm.Send([]labelled{}, 0, 0), comm.Recv([]labelled{}, comm.NoRank, 0), comm.TryProbe[labelled](nil, 0, 0), new(comm.Inbox[labelled]).Recv(0, 0),
	} {
		requireError(t, c.Do(ctx, call), comm.ErrInvalid, comm.NoRank, "Label")
	}
	require.ErrorIs(t, c.Do(ctx, comm.TryProbe[struct{}](new(comm.Status), 0, 0)), comm.ErrInvalid)
}

func TestMistakesInMessagesSayWhatToChange(t *testing.T) {
	ctx, comms := local(t, 1)
	buf := []int{0}
	for want, call := range map[string]comm.Call{
		"are for receives and probes":   comm.Send(buf, comm.AnyRank, 0),
		"give a send one rank and one":  comm.Send(buf, 0, comm.AnyTag),
		"only sends have a mode":        comm.Recv(buf, 0, 0).Mode(comm.Ready),
		"there is no such mode":         comm.Send(buf, 0, 0).Mode(9),
		"only receives and probes have": comm.Send(buf, 0, 0).Status(nil),
		"there is no rank 1":            comm.Probe[int](nil, 1, 0),
		"tag -1 is out of range":        comm.Send(buf, comm.NoRank, -1),
		"the Inbox is nil":              (*comm.Inbox[int])(nil).Recv(0, 0),
		"zero value":                    comm.Call{}.Status(new(comm.Status)),
	} {
		requireError(t, comms[0].Do(ctx, call), comm.ErrInvalid, comm.NoRank, want)
	}
	requireUsable(ctx, t, comms)
}

func TestEachStartOfAPreparedSendKeepsItsMode(t *testing.T) {
	ctx, comms := local(t, 2)
	requireUsable(ctx, t, comms)
	for _, mode := range []comm.SendMode{comm.Synchronous, comm.Ready} {
		out, in := []int{0}, []int{0}
		send, err := comms[0].Prepare(comm.Send(out, 1, 0).Mode(mode))
		require.NoError(t, err)
		for out[0] = 1; out[0] <= 3; out[0]++ {
			sending := send.Start(ctx)
			require.NoError(t, comms[1].Do(ctx, comm.Probe[int](nil, 0, 0)))
			assert.Equal(t, mode == comm.Ready, isDone(sending))
			require.NoError(t, comms[1].Do(ctx, comm.Recv(in, 0, 0)))
			require.NoError(t, sending.Wait())
			assert.Equal(t, out, in)
		}
	}
}

func TestOnlyAMessageThatMayYetComeIsMissing(t *testing.T) {
	ctx, comms := local(t, 2)
	for from, missing := range map[int]bool{1: true, comm.AnyRank: true, comm.NoRank: false} {
		status := comm.Status{Missing: !missing}
		require.NoError(t, comms[0].Do(ctx, comm.TryProbe[int](&status, from, 0)))
		assert.Equal(t, missing, status.Missing, from)
	}
}
