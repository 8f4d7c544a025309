//go:build linux

package gpucheck

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/fakegpu"
)

var lengths = []int{0, 1, 5000, longCount}

func TestMessages(t *testing.T) {
	each(t, []setup{host.of(2), staged.of(2), mixed.of(2), ipc.of(2), ipc.of(2).inOneProcess(), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			for _, check := range []func(*testing.T, rank){
				keepTheirOrderAmongSlices, reportAndRefuse, shareABuffer, goInEveryMode, goManyAtOnce, areWithdrawn, matchTheirTypes,
			} {
				check(t, r)
				require.NoError(t, r.Do(r.ctx, comm.Barrier()))
			}
		})
	})
}

func keepTheirOrderAmongSlices(t *testing.T, r rank) {
	var requests comm.Requests
	for i := range 4 * len(lengths) {
		n, fromDevice, toDevice := lengths[3-i%4], i/4%2 == 0, i/8 == 0
		var status comm.Status
		switch data := series(i, n); {
		case r.Rank() == 0 && fromDevice:
			requests = append(requests, r.Start(r.ctx, comm.Send(upload(t, r, data), 1, i)))
		case r.Rank() == 0:
			requests = append(requests, r.Start(r.ctx, comm.Send(data, 1, i)))
		case toDevice:
			buf := alloc[int32](t, r, n+2)
			require.NoError(t, r.Do(r.ctx, comm.Recv(buf, comm.AnyRank, comm.AnyTag).Status(&status)))
			assert.Equal(t, comm.Status{Tag: i, Count: n, Bytes: 4 * n}, status)
			requireSame(t, append(data, 0, 0), download(t, r, buf), "message ", i)
		default:
			var inbox comm.Inbox[int32]
			require.NoError(t, r.Do(r.ctx, comm.Probe[int32](&status, 0, comm.AnyTag)))
			assert.Equal(t, comm.Status{Tag: i, Count: n, Bytes: 4 * n}, status)
			require.NoError(t, r.Do(r.ctx, inbox.Recv(0, comm.AnyTag)))
			requireSame(t, data, inbox.Data, "message ", i)
		}
	}
	require.NoError(t, requests.WaitAll())
}

func reportAndRefuse(t *testing.T, r rank) {
	for _, n := range lengths[2:] {
		buf := upload(t, r, series(r.Rank(), n))
		if r.Rank() == 0 {
			require.NoError(t, r.Do(r.ctx, comm.Send(buf, 1, 0), comm.Send(buf, 1, 1), comm.Send(buf, comm.NoRank, 0)))
			continue
		}
		require.ErrorIs(t, r.Do(r.ctx, comm.Recv(buf.Slice(0, n-1), 0, 0)), comm.ErrTruncated)
		require.ErrorIs(t, r.Do(r.ctx, comm.Recv(alloc[float32](t, r, n), 0, 1)), comm.ErrMismatch)
		require.NoError(t, r.Do(r.ctx, comm.Recv(buf, comm.NoRank, 0)))
		requireSame(t, series(1, n), download(t, r, buf))
	}
}

func shareABuffer(t *testing.T, r rank) {
	other := 1 - r.Rank()
	for _, n := range lengths {
		buf, spare := upload(t, r, series(r.Rank(), n)), alloc[int32](t, r, n)
		require.NoError(t, r.Do(r.ctx, comm.Recv(buf, other, 0), comm.Send(buf, other, 0)))
		require.NoError(t, r.Do(r.ctx, comm.Send(buf, r.Rank(), 0), comm.Recv(spare, r.Rank(), 0)))
		requireSame(t, series(other, n), download(t, r, spare))
	}
}

func goInEveryMode(t *testing.T, r rank) {
	other := 1 - r.Rank()
	require.NoError(t, r.SetSendBuffer(r.ctx, 4*longCount))
	for _, n := range lengths {
		buf := upload(t, r, series(r.Rank(), n))
		require.NoError(t, r.Do(r.ctx, comm.Send(buf, other, 0).Mode(comm.Buffered)))
		require.NoError(t, r.Do(r.ctx, comm.Recv(buf, other, 0)))
		requireSame(t, series(other, n), download(t, r, buf))
		require.NoError(t, r.SetSendBuffer(r.ctx, 4*longCount))

		sent, room := r.Start(r.ctx, comm.Send(buf, other, 1).Mode(comm.Synchronous)), alloc[int32](t, r, n)
		over, _ := sent.Test()
		assert.False(t, over)
		require.NoError(t, r.Do(r.ctx, comm.Barrier()))
		require.NoError(t, r.Do(r.ctx, comm.Recv(room, other, 1)))
		require.NoError(t, sent.Wait())
		requireSame(t, series(r.Rank(), n), download(t, r, room))
	}
	short := alloc[int32](t, r, 10)
	require.NoError(t, r.Do(r.ctx, comm.Send(short, other, 2)), "it needs no receive")
	require.NoError(t, r.Do(r.ctx, comm.Recv(short, other, 2)))
}

func goManyAtOnce(t *testing.T, r rank) {
	many := pick(5, 12) // more than may hold staging buffers at once
	other := 1 - r.Rank()
	out, in := upload(t, r, series(r.Rank(), many*longCount)), alloc[int32](t, r, many*longCount)
	var calls []comm.Call
	for i := range many {
		back := many - 1 - i
		calls = append(calls, comm.Send(out.Slice(i*longCount, (i+1)*longCount), other, i), comm.Recv(in.Slice(back*longCount, (back+1)*longCount), other, back))
	}
	require.NoError(t, r.Do(r.ctx, calls...))
	requireSame(t, series(other, many*longCount), download(t, r, in))
}

func areWithdrawn(t *testing.T, r rank) {
	buf := alloc[int32](t, r, longCount)
	ctx, cancel := context.WithTimeout(r.ctx, time.Millisecond)
	defer cancel()
	require.ErrorIs(t, r.Do(ctx, comm.Recv(buf, 1-r.Rank(), 0)), context.DeadlineExceeded)
	require.NoError(t, buf.Free())
	require.NoError(t, r.Err())
}

func TestAMessageGoesThroughTheHostIfIPCFails(t *testing.T) {
	needsFake(t)
	for _, symbol := range []string{"cuIpcGetMemHandle", "cuIpcOpenMemHandle"} {
		t.Run(symbol, func(t *testing.T) {
			j := job{setup: staged.of(2), env: onAll(fakegpu.Fail + "=" + symbol + ":1:1")}
			j.automatic = true
			o := j.run(t, func(r rank) { sweep(t, r, []string{"sendrecv"}, longCount, longCount, longCount) })
			assert.True(t, isRank() || o.calls(symbol) > 2, "the messages have tried it too")
		})
	}
}

func matchTheirTypes(t *testing.T, r rank) {
	type record struct {
		N int8
		X float32
	}
	records := []record{{1, 1.5}, {2, 2.5}}
	if r.Rank() == 0 {
		fields := layout.Struct(layout.Member{Layout: layout.Field[record]("N")}, layout.Member{Layout: layout.Field[record]("X")})
		require.NoError(t, r.Do(r.ctx, comm.Send(records, 1, 0).From(layout.Contiguous(2, fields))))
		require.NoError(t, r.Do(r.ctx, comm.Send(any(alloc[byte](t, r, 5)), 1, 0), comm.Send(alloc[byte](t, r, 4*longCount-1), 1, 0)))
	} else {
		got := alloc[record](t, r, 2)
		require.NoError(t, r.Do(r.ctx, comm.Recv(any(got), 0, 0)))
		assert.Equal(t, records, download(t, r, got))
		for range 2 {
			require.ErrorIs(t, r.Do(r.ctx, comm.Recv(alloc[int32](t, r, longCount), 0, 0)), comm.ErrMismatch)
		}
	}
	buf := upload(t, r, []int32{1})
	require.NoError(t, r.Do(r.ctx, comm.Reduce([]any{buf, nil}[r.Rank()], any(buf), op.Sum, 0)))
	assert.Equal(t, []int32{int32(2 - r.Rank())}, download(t, r, buf))
}
