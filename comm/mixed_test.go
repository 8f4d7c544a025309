package comm_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/internal/data/typemap"
)

// A record ends in padding on 64-bit platforms, a weighted never has any, and a spaced has it inside.
type (
	record struct {
		X float64
		N int32
	}
	weighted struct {
		X float32
		N int32
	}
	spaced struct {
		Kind int8
		X    float64
		N    int16
	}
)

// fields picks these fields of n structs, one struct after another.
func fields[T any](n int, names ...string) layout.Layout {
	var members []layout.Member
	for _, name := range names {
		members = append(members, layout.Member{Layout: layout.Field[T](name)})
	}
	return layout.Contiguous(n, layout.Struct(members...))
}

// columns picks the X of n structs, and then their N.
func columns(n int) layout.Layout {
	return layout.Struct(layout.Member{Layout: fields[weighted](n, "X")}, layout.Member{Layout: fields[weighted](n, "N")})
}

func weights(first, n int) []weighted {
	all := make([]weighted, n)
	for i := range all {
		all[i] = weighted{float32(first + i), int32(-first - i)}
	}
	return all
}

func TestAMessageMustListTheTypesOfItsReceive(t *testing.T) {
	ctx, comms := local(t, 1)
	c, src, got := comms[0], []record{{1.5, 2}, {3.5, 4}}, make([]record, 3)
	send := comm.Send(src, 0, 0)
	for _, pair := range [][]comm.Call{
		{send.From(fields[record](2, "X", "N")), comm.Recv(got, 0, 0).Into(fields[record](2, "N", "X"))},
		{send.From(fields[record](2, "N", "X")), comm.Recv(got, 0, 0)},
		{send, comm.Recv(got, 0, 0).Into(fields[record](3, "N", "X"))},
		{send.From(fields[record](2, "X")), comm.Recv(got, 0, 0).Into(fields[record](3, "X", "N"))},
		{comm.Send(make([][4]byte, 2), 0, 0), comm.Recv([]float64{0}, 0, 0)},
	} {
		requireError(t, c.Do(ctx, pair...), comm.ErrMismatch, 0, "the same types, in the same order")
	}
	assert.Equal(t, make([]record, 3), got)

	require.NoError(t, c.Do(ctx, send.From(fields[record](1, "X")), comm.Recv(got, 0, 0).Into(fields[record](3, "X", "N"))))
	assert.Equal(t, []record{{X: 1.5}, {}, {}}, got)
	require.NoError(t, c.Do(ctx, send.From(fields[record](2, "X", "N")), comm.Recv(got, 0, 0).Into(fields[record](3, "X", "N"))))
	assert.Equal(t, append(src, record{}), got)
	requireError(t, c.Do(ctx, send.From(fields[record](2, "X", "N")), comm.Recv(got[:1], 0, 0)), comm.ErrTruncated, 0)
}

func TestStructsMeetLayoutsWhateverTheirPadding(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 2, transport)
		deliver := func(send, receive comm.Call) {
			runTogether(ctx, t, comms, func(rank int) comm.Call { return []comm.Call{send, receive}[rank] })
		}
		for _, n := range []int{0, 1, 3, 50_000} {
			src := make([]spaced, n)
			for i := range src {
				src[i] = spaced{int8(i), float64(i) + 0.5, int16(-i)}
			}
			whole, packed := comm.Send(src, 1, 0), comm.Send(src, 1, 0).From(fields[spaced](n, "Kind", "X", "N"))

			var status comm.Status
			got := make([]spaced, n+1)
			deliver(packed, comm.Recv(got, 0, 0).Status(&status))
			require.True(t, slices.Equal(append(src, spaced{}), got))
			assert.Equal(t, n, status.Count)

			var in comm.Inbox[spaced]
			sending := comms[0].Start(ctx, packed)
			require.NoError(t, comms[1].Do(ctx, comm.Probe[spaced](&status, 0, 0)))
			require.NoError(t, errors.Join(comms[1].Do(ctx, in.Recv(0, 0)), sending.Wait()))
			require.True(t, slices.Equal(src, in.Data))
			assert.Equal(t, n, status.Count)

			type other struct {
				N    int16
				Kind int8
				X    float64
			}
			others := make([]other, n+1)
			deliver(whole, comm.Recv(others, 0, 0).Into(fields[other](n+1, "Kind", "X", "N")))
			for i, o := range others {
				got[i] = spaced{o.Kind, o.X, o.N}
			}
			require.True(t, slices.Equal(append(src, spaced{}), got))
		}
	})
}

func TestNestedStructsMeetLayoutsOfTheirFields(t *testing.T) {
	type nested struct {
		Inner record
		Last  int32
	}
	type flat struct {
		X       float64
		N, Last int32
	}
	ctx, comms := local(t, 1)
	src, got, flats := []nested{{record{1, 2}, 3}, {record{4, 5}, 6}}, make([]nested, 2), make([]flat, 2)
	all := fields[nested](2, "Inner.X", "Inner.N", "Last")
	require.NoError(t, comms[0].Do(ctx, comm.Send(src, 0, 0), comm.Recv(got, 0, 0).Into(all), comm.Send(src, 0, 1).From(all), comm.Recv(flats, 0, 1)))
	assert.Equal(t, src, got)
	assert.Equal(t, []flat{{1, 2, 3}, {4, 5, 6}}, flats)
	clear(got)
	require.NoError(t, comms[0].Do(ctx, comm.Send(flats, 0, 0), comm.Recv(got, 0, 0).Into(fields[nested](2, "Inner", "Last"))))
	assert.Equal(t, src, got)
}

func TestAMixedLayoutMeetsStructsAndBytesInCollectives(t *testing.T) {
	ctx, comms := local(t, 4)
	for _, n := range []int{0, 3, 40_001} {
		src, picked := weights(1, n), fields[weighted](n, "X", "N")
		packed, err := layout.Pack(nil, src, picked)
		require.NoError(t, err)
		for _, a := range algo.For("broadcast") {
			got, bytes := append([][]weighted{src}, rowsOf[weighted](3, n)...), rowsOf[byte](4, len(packed))
			runTogether(ctx, t, comms, func(rank int) comm.Call {
				if rank%2 == 0 {
					return comm.Broadcast(got[rank], 0).Into(picked).Using(a)
				}
				return comm.Broadcast(bytes[rank], 0).Using(a)
			})
			require.True(t, slices.Equal(packed, bytes[3]) && slices.Equal(src, got[2]), "%v", a)
			runTogether(ctx, t, comms, func(rank int) comm.Call {
				if rank%2 == 0 {
					return comm.Broadcast(got[rank], 0).Into(picked).Using(a)
				}
				return comm.Broadcast(got[rank], 0).Using(a)
			})
			require.True(t, slices.Equal(src, got[3]), "%v", a)
		}
	}
	all, inboxes := rowsOf[weighted](4, 4), make([]comm.Inbox[weighted], 4)
	one := fields[weighted](1, "X", "N")
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.AllGather(all[rank], weights(rank, 1)).From(one) })
	runTogether(ctx, t, comms, func(rank int) comm.Call { return inboxes[rank].AllGather(weights(rank, 1)).From(one) })
	assert.Equal(t, weights(0, 4), all[3])
	assert.Equal(t, weights(0, 4), inboxes[3].Data)
}

func TestEachPartMayListTypesOfItsOwn(t *testing.T) {
	const ranks = 3
	for _, a := range algo.For("alltoallv") {
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			var dst, src, want [][]weighted
			var from, into []layout.Layout
			for peer := range ranks {
				out, in := (c.Rank()+2*peer)%4, (peer+2*c.Rank())%4
				src, dst, want = append(src, weights(c.Rank(), out)), append(dst, make([]weighted, in)), append(want, weights(peer, in))
				from, into = append(from, columns(out)), append(into, columns(in))
			}
			err := c.Do(ctx, comm.AllToAllV(dst, src).From(from...).Into(into...).Using(a))
			assert.Equal(t, want, dst)
			return err
		})
	}
	for _, a := range algo.For("allgatherv") {
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			dst := [][]weighted{make([]weighted, 2), {}, make([]weighted, 1)}
			n := len(dst[c.Rank()])
			err := c.Do(ctx, comm.AllGatherV(dst, weights(c.Rank(), n)).From(columns(n)).Into(columns(2), columns(0), columns(1)).Using(a))
			assert.Equal(t, [][]weighted{weights(0, 2), {}, weights(2, 1)}, dst)
			return err
		})
	}
}

func TestCollectivesWhoseLayoutsListOtherTypesFail(t *testing.T) {
	orders := []layout.Layout{fields[weighted](1, "X", "N"), fields[weighted](1, "N", "X")}
	for name, call := range map[string]func(rank int) comm.Call{
		"broadcast": func(rank int) comm.Call { return comm.Broadcast(weights(0, 1), 0).Into(orders[rank]) },
		"gatherv": func(rank int) comm.Call {
			return comm.GatherV(rowsOf[weighted](2, 1), weights(0, 1), 0).From(orders[rank]).Into(orders[0])
		},
		"from a struct": func(rank int) comm.Call {
			return []comm.Call{comm.Broadcast(weights(0, 1), 0), comm.Broadcast(weights(0, 1), 0).Into(orders[1])}[rank]
		},
		"to a struct": func(rank int) comm.Call {
			return []comm.Call{comm.Broadcast(weights(0, 1), 0).From(orders[1]), comm.Broadcast(weights(0, 1), 0)}[rank]
		},
		"padded": func(rank int) comm.Call {
			call := comm.Broadcast(make([]spaced, 1), 0)
			return []comm.Call{call, call.Into(fields[spaced](1, "Kind", "X", "N"))}[rank]
		},
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			ctx, comms := local(t, 2)
			require.ErrorIs(t, errors.Join(requireDisagreement(ctx, t, comms, call)...), comm.ErrMismatch)
		})
	}
	ctx, comms := local(t, 2)
	dst, src := make([]weighted, 2), weights(0, 2)
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"two layouts list different types":          comm.AllGather(dst, src).From(orders[1]).Into(fields[weighted](2, "X", "N")),
		"2 blocks of a layout list different types": comm.AllToAll(dst, src).From(columns(2)).Into(columns(2)),
		"give From and Into the same types":         comm.AllGatherV(rowsOf[weighted](2, 1), src).From(orders[0]).Into(orders[1]),
	})
}

func TestALayoutIsNotKeptOnceItsCallIsOver(t *testing.T) {
	ctx, comms := local(t, 1)
	buf, even, odd := make([]int, 4), intsAt(0, 2), intsAt(1, 3)
	kept := weak.Make(typemap.Handle(even).Map())
	require.NoError(t, comms[0].Do(ctx, comm.Send([]int{1, 2}, 0, 0), comm.Send([]int{3, 4}, 0, 0), comm.Recv(buf, 0, 0).Into(even), comm.Recv(buf, 0, 0).Into(odd)))
	runtime.GC()
	assert.Nil(t, kept.Value())
}
