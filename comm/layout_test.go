package comm_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
)

type massPoint struct {
	Mass     float64
	Kind     uint8
	Position [2]float64
}

func massesOf(n int) layout.Layout { return layout.Contiguous(n, layout.Field[massPoint]("Mass")) }

// intsAt picks these elements of a slice of ints.
func intsAt(indexes ...int) layout.Layout {
	return layout.Indexed(slices.Repeat([]int{1}, len(indexes)), indexes, layout.Of[int]())
}

func TestAReceiveWritesOnlyWhatItsLayoutPicks(t *testing.T) {
	ctx, comms := local(t, 2)
	got := make([]int, 6)
	var status comm.Status
	receive, err := comms[1].Prepare(comm.Recv(got, 0, 0).Into(intsAt(4, 0, 2)).Status(&status))
	require.NoError(t, err)
	for n, want := range [][]int{{9, 9, 9, 9, 9, 9}, {9, 9, 9, 9, 1, 9}, {2, 9, 9, 9, 1, 9}, {2, 9, 3, 9, 1, 9}, {9, 9, 9, 9, 9, 9}} {
		copy(got, []int{9, 9, 9, 9, 9, 9})
		require.NoError(t, comms[0].Do(ctx, comm.Send(countingFrom(1, n), 1, 0)))
		if err := receive.Do(ctx); n > 3 {
			requireError(t, err, comm.ErrTruncated, 0)
		} else {
			require.NoError(t, err)
		}
		assert.Equal(t, want, got)
		assert.Equal(t, n, status.Count)
	}
	require.NoError(t, comms[0].Do(ctx, comm.Send([]float32{1}, 1, 0)))
	requireError(t, receive.Do(ctx), comm.ErrMismatch, 0, "float32")
	require.NoError(t, comms[1].Do(ctx, comm.Recv(got, comm.NoRank, 0).Into(intsAt(1)), comm.Send(got, comm.NoRank, 0).From(intsAt(1))))
	assert.Equal(t, []int{9, 9, 9, 9, 9, 9}, got)
}

func TestFieldsOfStructs(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		r := float64(c.Rank())
		points := []massPoint{{1 + r, 7, [2]float64{r, 1}}, {10 + r, 8, [2]float64{2, r}}}
		positions := layout.Contiguous(2, layout.Field[massPoint]("Position"))
		// The two write one slice, and no byte of it twice.
		err := c.Do(ctx,
			comm.AllReduce(points, points, op.Sum).From(massesOf(2)).Into(massesOf(2)),
			comm.AllReduce(points, points, op.Max).Into(positions).From(positions))
		assert.Equal(t, []massPoint{{3, 7, [2]float64{1, 1}}, {21, 8, [2]float64{2, 1}}}, points)

		if c.Rank() == 0 {
			return errors.Join(err, c.Do(ctx, comm.Broadcast(points, 0).From(massesOf(2))))
		}
		plain := make([]float64, 2)
		err = errors.Join(err, c.Do(ctx, comm.Broadcast(plain, 0)))
		assert.Equal(t, []float64{3, 21}, plain)
		return err
	})
}

func TestAMixedLayoutTravelsAsBytes(t *testing.T) {
	ctx, comms := local(t, 2)
	mixed := layout.Struct(layout.Member{Layout: layout.Field[massPoint]("Kind")}, layout.Member{Layout: massesOf(1)})
	points := []massPoint{{1, 2, [2]float64{3, 4}}, {}}
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Broadcast(points[rank:], 0).Into(mixed) })
	assert.Equal(t, massPoint{Mass: 1, Kind: 2}, points[1])

	want, err := layout.Pack(nil, points, mixed)
	require.NoError(t, err)
	got := make([]byte, 9)
	require.NoError(t, comms[0].Do(ctx, comm.Send(points, 0, 0).From(mixed), comm.Recv(got, 0, 0)))
	assert.Equal(t, want, got)
}

func TestARankWithOnlyEmptyLayoutsKeepsTheirType(t *testing.T) {
	ctx, comms := local(t, 2)
	points := [][]massPoint{{{Mass: 1}, {}}, nil}
	runTogether(ctx, t, comms, func(rank int) comm.Call {
		own, dst, src := massesOf(1-rank), [][]massPoint{points[rank][1-rank:], nil}, [][]massPoint{points[rank], nil}
		return comm.AllToAllV(dst, src).From(own, massesOf(0)).Into(own, massesOf(0))
	})
	assert.Equal(t, []massPoint{{Mass: 1}, {Mass: 1}}, points[0])
}

func TestBytesMeetALayoutThatOnlyTheRootUses(t *testing.T) {
	ctx, comms := local(t, 2)
	words := layout.Vector(2, 1, 2, layout.Of[uint16]())
	own, all := [][]byte{{1, 2}, {3, 4}}, make([]byte, 6)
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Gather(all, own[rank], 0).Into(words) })
	assert.Equal(t, []byte{1, 2, 0, 0, 3, 4}, all)
	back := rowsOf[byte](2, 2)
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Scatter(back[rank], all, 1).From(words) })
	assert.Equal(t, own, back)

	joined := make([]byte, 4)
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Gather(joined, own[rank], 0).From(layout.Of[uint16]()) })
	assert.Equal(t, []byte{1, 2, 3, 4}, joined)
}

func TestHaloExchangeWithinOneSlice(t *testing.T) {
	const ranks, n = 3, 6
	face := func(at int) layout.Layout {
		return layout.Subarray([]int{n, n, n}, []int{n, n, 1}, []int{0, 0, at}, layout.Of[int]())
	}
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		left, right := (c.Rank()+ranks-1)%ranks, (c.Rank()+1)%ranks
		grid := make([]int, n*n*n)
		exchange, err := c.Prepare(
			comm.Recv(grid, left, 0).Into(face(0)), comm.Recv(grid, right, 1).Into(face(n-1)),
			comm.Send(grid, right, 0).From(face(n-2)), comm.Send(grid, left, 1).From(face(1)))
		for step := 0; step < 3 && err == nil; step++ {
			copy(grid, countingFrom(1000*c.Rank()+step, len(grid)))
			want := slices.Clone(grid)
			for row := 0; row < len(grid); row += n {
				want[row], want[row+n-1] = 1000*left+step+row+n-2, 1000*right+step+row+1
			}
			err = exchange.Do(ctx)
			assert.Equal(t, want, grid)
		}
		return err
	})
}

func TestALayoutIsReadBeforeAnyCallOfItsGroupWrites(t *testing.T) {
	ctx, comms := local(t, 1)
	buf, got := []int{1, 2}, []int{0}
	require.NoError(t, comms[0].Do(ctx, comm.AllReduce(buf, []int{8, 9}, op.Sum), comm.AllReduce(got, buf, op.Sum).From(intsAt(1))))
	assert.Equal(t, []int{2}, got)
}

func TestOverlapOfLayoutsIsRefusedExactly(t *testing.T) {
	ctx, comms := local(t, 1)
	c, random := comms[0], rand.New(rand.NewPCG(1, 2))
	images, err := c.Images(ctx, 2)
	require.NoError(t, err)
	_, pair := local(t, 2)
	buf, src := make([]int, 16), []int{1, 2}
	for range 300 {
		first, second, shift := random.Perm(6)[:2], random.Perm(6)[:2], random.IntN(3)
		dst, other := buf[shift:], intsAt(second...)
		if second[1] == second[0]+1 {
			dst, other = dst[second[0]:][:2], layout.Layout{}
		}
		into := func(call comm.Call) comm.Call {
			if other.Err() != nil {
				return call
			}
			return call.Into(other)
		}
		one, two := comm.AllReduce(buf, src, op.Sum).Into(intsAt(first...)), into(comm.AllReduce(dst, src, op.Sum))
		_, inGroup := c.Prepare(one, two)
		_, inImages := c.Prepare(images.Merge(one, two))
		_, inParts := pair[0].Prepare(comm.AllGatherV([][]int{buf, buf[shift:]}, src).Into(intsAt(first...), intsAt(second...)))
		for i, err := range []error{inGroup, inImages, inParts} {
			if slices.Contains(first, second[0]+shift) || slices.Contains(first, second[1]+shift) {
				require.ErrorContains(t, err, "overlap", "case %d: %v and %v from %d", i, first, second, shift)
			} else {
				require.NoError(t, err, "case %d: %v and %v from %d", i, first, second, shift)
			}
		}
	}
}

func TestMistakesWithLayouts(t *testing.T) {
	ctx, comms := local(t, 2)
	a, b, points := make([]int, 4), make([]int, 4), make([]massPoint, 2)
	two, kinds := intsAt(0, 1), layout.Contiguous(2, layout.Field[massPoint]("Kind"))
	mixed := layout.Struct(layout.Member{Layout: kinds}, layout.Member{Layout: massesOf(1)})
	var in comm.Inbox[int]
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"From: the layout needs a buffer of":       comm.Send(a, 0, 0).From(intsAt(4)),
		"Into: the layout needs a buffer of":       comm.Broadcast(a, 0).Into(intsAt(4)),
		"From: the layout starts at byte -":        comm.Broadcast(a, 0).From(intsAt(-1)),
		"Into: the layout starts at byte -":        comm.Recv(a, 0, 0).Into(intsAt(-1)),
		"Into: the layout covers some bytes twice": comm.AllReduce(a, b[:2], op.Sum).Into(intsAt(1, 1)),
		"From: the Layout is zero":                 comm.Send(a, 0, 0).From(layout.Layout{}),
		"negative":                                 comm.Send(a, 0, 0).From(layout.Contiguous(-1, two)),
		"From has 0 layouts":                       comm.Send(a, 0, 0).From(),
		"Into has 2 layouts":                       comm.AllGather(a, b[:2]).Into(two, two),
		"Into has 3 layouts":                       comm.AllGatherV([][]int{a[:2], a[2:]}, b[:2]).Into(two, two, two),
		"use From instead of Into":                 comm.Send(a, 0, 0).Into(two),
		"use Into instead of From":                 comm.Recv(a, 0, 0).From(two),
		"a barrier has no buffer":                  comm.BarrierID(1).From(two),
		"a probe has no buffer":                    comm.Probe[int](nil, 0, 0).Into(two),
		"an Inbox lays out its own memory":         in.AllGather(a).Into(two),
		"From picks float64, and the Inbox holds":  new(comm.Inbox[massPoint]).AllGather(points).From(massesOf(2)),
		"build it on layout.Of[":                   comm.Send(a, 0, 0).From(layout.Of[float32]()),
		"give From and Into layouts of one type":   comm.AllReduce(points, points, op.Sum).From(massesOf(2)).Into(kinds),
		"a layout of mixed types cannot be":        comm.AllReduce(points, points, op.Sum).From(mixed).Into(mixed),
		"holds no whole number of uint16":          comm.AllGather(make([]byte, 4), make([]byte, 3)).Into(layout.Contiguous(2, layout.Of[uint16]())),
		"dst has 4 elements and src has 2":         comm.AllReduce(a, b, op.Sum).From(two),
	})
	if math.MaxInt > math.MaxInt32 {
		endless := comm.Send(a, 0, 0).From(layout.Vector(math.MaxInt>>8, 1, 0, two))
		requireError(t, comms[0].Do(ctx, endless), comm.ErrInvalid, comm.NoRank, "more than this host's memory")
	}
}

func TestAMixedLayoutMeetsBytes(t *testing.T) {
	ctx, comms := local(t, 1)
	c, src := comms[0], []record{{2.5, 1}, {4.5, 3}}
	mixed, got := fields[record](2, "N", "X"), make([]record, 2)
	packed := make([]byte, mixed.Size())
	require.NoError(t, c.Do(ctx, comm.Send(src, 0, 0).From(mixed), comm.Recv(packed, 0, 0)))
	require.NoError(t, c.Do(ctx, comm.Send(packed, 0, 0), comm.Recv(got, 0, 0).Into(mixed)))
	assert.Equal(t, src, got)
}

func TestALongDoubleTravelsAsSixteenBytes(t *testing.T) {
	ctx, comms := local(t, 2)
	bufs := [][][16]byte{{{0: 1, 9: 0x3f, 15: 7}}, {{}}}
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Broadcast(bufs[rank], 0) })
	assert.Equal(t, [16]byte{0: 1, 9: 0x3f, 15: 7}, bufs[1][0])
}

func TestAReceiveWithALayoutDoesNotRelyOnItsStatus(t *testing.T) {
	ctx, comms := local(t, 2)
	src, dst := slices.Repeat([]byte{7}, longCount), make([]byte, 2*longCount)
	var shared comm.Status
	everyOther := layout.Vector(longCount, 1, 2, layout.Of[byte]())
	receiving := comms[0].Start(ctx, comm.Recv(dst, 1, 0).Into(everyOther).Status(&shared), comm.Recv([]byte{0}, 1, 1).Status(&shared))
	require.NoError(t, comms[1].Do(ctx, comm.Send(src, 0, 0), comm.Send([]byte{1}, 0, 1)))
	require.NoError(t, receiving.Wait())
	assert.True(t, slices.Equal(slices.Repeat([]byte{7, 0}, longCount), dst))
}
