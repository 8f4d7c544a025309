package comm_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

// A placement is ranks with images, played from one goroutine.
type placement struct {
	comms  []*comm.Comm
	counts []int
	images []*comm.Images
}

func placeImages(ctx context.Context, t *testing.T, comms []*comm.Comm, counts ...int) placement {
	p := placement{comms, counts, make([]*comm.Images, len(comms))}
	var ranks errgroup.Group
	for rank, c := range comms {
		ranks.Go(func() (err error) {
			p.images[rank], err = c.Images(ctx, counts[rank])
			return err
		})
	}
	require.NoError(t, ranks.Wait())
	return p
}

// merged returns each rank's call, given each image's.
func (p placement) merged(call func(image int) comm.Call) func(rank int) comm.Call {
	return func(rank int) comm.Call {
		var calls []comm.Call
		for i := range p.counts[rank] {
			calls = append(calls, call(p.images[rank].First()+i))
		}
		return p.images[rank].Merge(calls...)
	}
}

func TestImagesAreNumberedRankByRank(t *testing.T) {
	ctx, comms := local(t, 3)
	for rank, images := range placeImages(ctx, t, comms, 2, 1, 3).images {
		assert.Equal(t, []int{6, []int{0, 2, 3}[rank]}, []int{images.Size(), images.First()})
		for i, want := range []int{comm.NoRank, 0, 0, 1, 2, 2, 2, comm.NoRank} {
			assert.Equal(t, want, images.RankOf(i-1))
		}
	}
	var none *comm.Images
	assert.Equal(t, []int{0, comm.NoRank, comm.NoRank}, []int{none.Size(), none.First(), none.RankOf(0)})
}

func TestAnyImageCanBeTheRoot(t *testing.T) {
	ctx, comms := local(t, 3)
	p, digits := placeImages(ctx, t, comms, 2, 1, 3), countingFrom(1, 6)
	for root := range 6 {
		reduced, gathered, scattered, told := make([]int, 6), rowsOf[int](6, 6), make([]int, 6), slices.Clone(digits)
		for _, call := range []func(i int) comm.Call{
			func(i int) comm.Call { return comm.Reduce(reduced[i:][:1], digits[i:][:1], concatenation, root) },
			func(i int) comm.Call { return comm.Gather(gathered[i], digits[i:][:1], root) },
			func(i int) comm.Call { return comm.Scatter(scattered[i:][:1], gathered[i], root) },
			func(i int) comm.Call { return comm.Broadcast(told[i:][:1], root) },
		} {
			runTogether(ctx, t, comms, p.merged(call))
		}
		wantReduced, wantGathered := make([]int, 6), rowsOf[int](6, 6)
		wantReduced[root], wantGathered[root] = 123456, digits
		assert.Equal(t, wantReduced, reduced)
		assert.Equal(t, wantGathered, gathered)
		assert.Equal(t, digits, scattered)
		assert.Equal(t, slices.Repeat([]int{root + 1}, 6), told)
	}
}

func TestReproducibleDoesNotDependOnWhereImagesAre(t *testing.T) {
	const images, n = 6, 6 * 20
	src := illConditioned(images, n)
	results := func(o op.Op, counts ...int) (all []float32) {
		ctx, comms := local(t, len(counts))
		p := placeImages(ctx, t, comms, counts...)
		for _, call := range []func(dst, src []float32) comm.Call{
			func(dst, src []float32) comm.Call { return comm.AllReduce(dst, src, o) },
			func(dst, src []float32) comm.Call { return comm.Reduce(dst, src, o, 4) },
			func(dst, src []float32) comm.Call { return comm.ReduceScatter(dst[:n/images], src, o) },
			func(dst, src []float32) comm.Call { return comm.Scan(dst, src, o) },
			func(dst, src []float32) comm.Call { return comm.ExScan(dst, src, o) },
			func(dst, src []float32) comm.Call { return comm.AllReduce(dst[:1], src, o).Cyclic(4, 0) },
			func(dst, src []float32) comm.Call { return comm.Scan(dst, src, o).Cyclic(4, 0) },
		} {
			dst := rowsOf[float32](images, n)
			runTogether(ctx, t, comms, p.merged(func(i int) comm.Call { return call(dst[i], src[i]) }))
			all = append(all, slices.Concat(dst...)...)
		}
		return all
	}
	require.NotEqual(t, results(op.Sum, 6), results(op.Sum, 2, 4), "the data must tell orders apart")
	want := results(op.Sum.Reproducible(), 6)
	for _, counts := range [][]int{{2, 4}, {5, 1}, {1, 3, 2}, {1, 1, 1, 1, 1, 1}} {
		assert.True(t, slices.Equal(want, results(op.Sum.Reproducible(), counts...)), counts)
	}
}

func TestBadNumbersOfImages(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		for _, n := range []int{0, -1, 1 << 20, 40_000} {
			if _, err := c.Images(ctx, n); !errors.Is(err, comm.ErrInvalid) || !strings.Contains(err.Error(), "65536") {
				t.Errorf("%d images: %v", n, err)
			}
		}
		return c.Do(ctx, comm.Barrier())
	})
	_, err := (*comm.Comm)(nil).Images(t.Context(), 1)
	assert.ErrorIs(t, err, comm.ErrInvalid)
}

func TestMistakesWithImages(t *testing.T) {
	ctx, comms := local(t, 2)
	p := placeImages(ctx, t, comms, 2, 2)
	a, b, f := make([]int, 4), make([]int, 4), make([]float32, 4)
	sum, other := comm.AllReduce(a, a, op.Sum), comm.AllReduce(b, b, op.Sum)
	both := func(call func(buf []int) comm.Call) []comm.Call { return []comm.Call{call(a), call(b)} }
	for want, calls := range map[string][]comm.Call{
		"there are 0 calls for this rank's 2 images": nil,
		"there are 1 calls for this rank's 2 images": {sum},
		"call 2: invalid argument: the Call is a":    {sum, {}},
		"cannot merge this send":                     {comm.Send(a, 0, 0), comm.Send(a, 0, 0)},
		"cannot merge this gatherv":                  {comm.GatherV(nil, a, 0), comm.GatherV(nil, b, 0)},
		"cannot merge this broadcast":                both(func(buf []int) comm.Call { return new(comm.Inbox[int]).Broadcast(buf, 0) }),
		"cannot merge this barrier":                  {comm.BarrierID(1), comm.BarrierID(1)},
		"cannot merge this allreduce":                {p.images[0].Merge(sum, other), other},
		"calls 1 and 2 differ in more":               {sum, comm.AllReduce(b, b, op.Max)},
		"differ in more than their buffers":          {sum, other.Sync(comm.AllSync, comm.MySync)},
		"give all images the same collective":        {comm.Broadcast(a, 0), comm.Broadcast(b, 1)},
		"give all images one type":                   {sum, comm.AllReduce(f, f, op.Sum)},
		"calls 1 and 2 differ in length":             {sum, comm.AllReduce(b[:3], b[:3], op.Sum)},
		"calls 1 and 2 overlap":                      {sum, comm.AllReduce(b, a, op.Sum)},
		"root 4 is out of range; give one from 0 to": {comm.Broadcast(a, 4), comm.Broadcast(b, 4)},
		"counting each image as a rank":              both(func(buf []int) comm.Call { return comm.AllGather(buf, buf[:2]) }),
		"a scan has no average":                      both(func(buf []int) comm.Call { return comm.Scan(buf, buf, op.Avg) }),
		"algorithm bruck has no scan":                both(func(buf []int) comm.Call { return comm.Scan(buf, buf, op.Sum).Using(algo.Bruck) }),
		"algorithm bruck has no allreduce":           both(func(buf []int) comm.Call { return comm.AllReduce(buf, buf, op.Sum.Reproducible()).Using(algo.Bruck) }),
		"for uneven counts; choose from":             both(func(buf []int) comm.Call { return comm.AllToAll(buf, buf).Using(algo.Bruck) }),
	} {
		requireRefused(ctx, t, comms, want, func(rank int) []comm.Call { return []comm.Call{p.images[rank].Merge(calls...)} })
	}
	for want, call := range map[string]func(rank int) comm.Call{
		"put From and Into on each image's call": func(rank int) comm.Call { return p.images[rank].Merge(sum, other).From(intsAt(0)) },
		"belong to another communicator":         func(rank int) comm.Call { return p.images[1-rank].Merge(sum, other) },
		"there are no images":                    func(int) comm.Call { return new(comm.Images).Merge(sum, other) },
		"calls 1 and 2 overlap": func(rank int) comm.Call {
			return p.images[rank].Merge(comm.ExScan(a, b, op.Sum), comm.ExScan(a, b, op.Sum)).Cyclic(4, 0)
		},
	} {
		requireRefused(ctx, t, comms, want, func(rank int) []comm.Call { return []comm.Call{call(rank)} })
	}
}

func TestRanksThatDisagreeAboutImages(t *testing.T) {
	sum := func(int) comm.Call { return comm.AllReduce(make([]int, 1), []int{1}, op.Sum) }
	for name, second := range map[string]func(same, other placement) comm.Call{
		"none":      func(_, _ placement) comm.Call { return sum(0) },
		"placement": func(_, other placement) comm.Call { return other.merged(sum)(1) },
		"length": func(same, _ placement) comm.Call {
			return same.merged(func(int) comm.Call { return comm.AllReduce(make([]int, 2), []int{1, 1}, op.Sum) })(1)
		},
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			ctx, comms := local(t, 2)
			same, other := placeImages(ctx, t, comms, 1, 2), placeImages(ctx, t, comms, 2, 1)
			calls := []comm.Call{same.merged(sum)(0), second(same, other)}
			assert.NotContains(t, requireDisagreement(ctx, t, comms, func(rank int) comm.Call { return calls[rank] }), nil)
		})
	}
	runInVirtualTime(t, "root image", func(t *testing.T) {
		ctx, comms := local(t, 2)
		p := placeImages(ctx, t, comms, 2, 1)
		errs := requireDisagreement(ctx, t, comms, p.merged(func(i int) comm.Call { return comm.Broadcast([]int{i}, i/2) }))
		require.Error(t, errors.Join(errs...))
	})
}
