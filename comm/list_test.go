package comm_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
)

// mixedLengths returns lengths from 0 to most, with as many in each power of two.
func mixedLengths(seed uint64, n, most int) []int {
	random, lengths := rand.New(rand.NewPCG(seed, 0)), make([]int, n)
	for i := range lengths {
		lengths[i] = int(math.Pow(float64(most), random.Float64())) - 1
	}
	return lengths
}

// listOf returns slices that lie apart. Their elements are numbered through the whole list.
func listOf[T any](lengths []int, element func(i int) T) [][]T {
	list, at := make([][]T, len(lengths)), 0
	for i, n := range lengths {
		list[i] = make([]T, n)
		for j := range list[i] {
			list[i][j] = element(at + j)
		}
		at += n
	}
	return list
}

// requireLikeOneSlice checks that a call leaves in a list the very bits that it leaves in one slice.
func requireLikeOneSlice[T comparable](ctx context.Context, t *testing.T, comms []*comm.Comm, lengths []int, element func(rank, i int) T, call func(dst, src any) comm.Call) {
	t.Helper()
	var lists [][][]T
	var flat [][]T
	for rank := range comms {
		lists = append(lists, listOf(lengths, func(i int) T { return element(rank, i) }))
		flat = append(flat, slices.Concat(lists[rank]...))
	}
	require.Equal(t, make([]error, len(comms)), onAll(ctx, comms, func(rank int) comm.Call { return call(flat[rank], flat[rank]) }))
	require.Equal(t, make([]error, len(comms)), onAll(ctx, comms, func(rank int) comm.Call {
		src := lists[rank]
		if rank%2 == 1 { // not in place
			lists[rank] = listOf(lengths, func(i int) T { return element(rank, i) })
		}
		return call(lists[rank], src)
	}))
	for rank := range comms {
		require.True(t, slices.Equal(flat[rank], slices.Concat(lists[rank]...)), "on rank %d", rank)
	}
}

func fraction(rank, i int) float32 { return float32(i%1009+rank) / 7 }

func TestAListGivesTheBitsOfOneSliceWithEveryAlgorithm(t *testing.T) {
	lengths := mixedLengths(1, 40, long.Pick(3000, 300_000))
	for _, ranks := range []int{1, 2, 5} {
		ctx, comms := local(t, ranks)
		for _, a := range algo.For("allreduce") {
			requireLikeOneSlice(ctx, t, comms, lengths, fraction, func(dst, src any) comm.Call { return comm.AllReduce(dst, src, op.Sum).Using(a) })
		}
		for _, a := range algo.For("broadcast") {
			requireLikeOneSlice(ctx, t, comms, lengths, fraction, func(buf, _ any) comm.Call { return comm.Broadcast(buf, ranks/2).Using(a) })
		}
	}
}

func TestALongListRunsInFragments(t *testing.T) {
	lengths := append(mixedLengths(2, 40, 20_000), long.Pick(140_000, 3_000_000), 0, 1, 30_000)
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		for _, ranks := range []int{2, 3} {
			ctx, comms := local(t, ranks, transport)
			for _, call := range []func(dst, src any) comm.Call{
				func(dst, src any) comm.Call { return comm.AllReduce(dst, src, op.Sum) },
				func(dst, src any) comm.Call { return comm.AllReduce(dst, src, op.Avg) },
				func(buf, _ any) comm.Call { return comm.Broadcast(buf, 1) },
			} {
				requireLikeOneSlice(ctx, t, comms, lengths, fraction, call)
			}
		}
	})
}

func TestAListTakesTheReductionsAndModifiersOfOneSlice(t *testing.T) {
	ctx, comms := local(t, 3)
	for _, lengths := range [][]int{mixedLengths(3, 30, 2000), {}, {0, 0}, {5}} {
		for _, call := range []func(dst, src any) comm.Call{
			func(dst, src any) comm.Call { return comm.AllReduce(dst, src, op.Sum.Reproducible()) },
			func(dst, src any) comm.Call { return comm.AllReduce(dst, src, op.PreMulSum[float32](3)) },
			func(dst, src any) comm.Call { return comm.AllReduce(dst, src, op.Avg).BFloat16Wire() },
			func(dst, src any) comm.Call {
				return comm.AllReduce(dst, src, op.Max).Sync(comm.AllSync, comm.AllSync).Key("k")
			},
		} {
			requireLikeOneSlice(ctx, t, comms, lengths, fraction, call)
		}
		requireLikeOneSlice(ctx, t, comms, lengths, func(rank, i int) [3]int8 { return [3]int8{int8(i), 127, int8(rank)} },
			func(dst, src any) comm.Call { return comm.AllReduce(dst, src, op.Avg) })
	}
}

func TestAListMayHoldItsSlicesAsInterfaces(t *testing.T) {
	ctx, comms := local(t, 2)
	lists := [][]any{{[]int{1}, nil, []int{2, 3}}, {[]int{10}, []int{}, []int{20, 30}}}
	require.Equal(t, make([]error, 2), onAll(ctx, comms, func(rank int) comm.Call { return comm.AllReduce(lists[rank], lists[rank], op.Sum) }))
	assert.Equal(t, []any{[]int{11}, nil, []int{22, 33}}, lists[0])
}

func TestRanksWhoseListsDifferGetAMismatch(t *testing.T) {
	for name, other := range map[string]any{
		"cut elsewhere": [][]int{{1, 2}, {3}}, "longer": [][]int{{1}, {2, 3, 4}}, "one more": [][]int{{1}, {2, 3}, {}}, "flat": []int{1, 2, 3}, "empty": [][]int{},
	} {
		for kind, call := range map[string]func(any) comm.Call{
			"allreduce": func(buf any) comm.Call { return comm.AllReduce(buf, buf, op.Sum) },
			"broadcast": func(buf any) comm.Call { return comm.Broadcast(buf, 0) },
		} {
			runInVirtualTime(t, name+" "+kind, func(t *testing.T) {
				ctx, comms := local(t, 2)
				errs := requireDisagreement(ctx, t, comms, func(rank int) comm.Call { return call([]any{[][]int{{1}, {2, 3}}, other}[rank]) })
				require.ErrorContains(t, cmp.Or(errs[1], comms[1].Err()), kind+" of 3 int64 in 2 slices")
			})
		}
	}
}

func TestBadListsAreRefused(t *testing.T) {
	ctx, comms := local(t, 1)
	a, b, c := make([]int, 4), make([]int, 4), make([]int, 4)
	list := [][]int{a, b}
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"dst lists 2 slices and src 1":             comm.AllReduce(list, [][]int{c}, op.Sum),
		"dst[0] has 3 elements and src[0] has 4":   comm.AllReduce([][]int{a[1:]}, [][]int{c}, op.Sum),
		"slices 0 and 1 of the list overlap":       comm.AllReduce([][]int{a, a[3:]}, [][]int{a, a[3:]}, op.Sum),
		"dst[0] overlaps src":                      comm.AllReduce(list, [][]int{c, a}, op.Sum),
		"one buffer is a []int and another a []ui": comm.Broadcast([]any{a, []uint8{1}}, 0),
		"is a [][]int and another a []int":         comm.AllReduce[any](list, c, op.Sum),
		"its elements have no type":                comm.Broadcast([]any{}, 0),
		"cannot be of type int":                    comm.Broadcast([]any{1}, 0),
		"string cannot be sent":                    comm.Broadcast([][]string{{"a"}}, 0),
		"takes no From, Into or Cyclic":            comm.AllReduce(list, list, op.Sum).Cyclic(1, 0),
		"a list of them to AllReduce or Broadcast": comm.Reduce(list, list, op.Sum, 0),
		"cannot be sent as an element":             new(comm.Inbox[[]int]).Broadcast(list, 0),
	})
	requireRefused(ctx, t, comms, "overlap in memory", func(int) []comm.Call {
		return []comm.Call{comm.Broadcast(list, 0), comm.AllReduce(b, c, op.Sum)}
	})
	_, err := comm.AllReduceOne(ctx, comms[0], a, op.Sum)
	require.ErrorIs(t, err, comm.ErrInvalid)
}

func TestARepeatedListAllocatesNothing(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		list := listOf(mixedLengths(4, 20, 500), func(int) float32 { return 0 })
		var prepared []*comm.Prepared
		for _, call := range []comm.Call{comm.AllReduce(list, list, op.Sum), comm.AllReduce(list, list, op.Avg), comm.Broadcast(list, 1)} {
			p, err := c.Prepare(call)
			if err != nil {
				return err
			}
			prepared = append(prepared, p)
		}
		var err error
		assertNoAllocation(ctx, t, c, func() {
			for _, p := range prepared {
				err = cmp.Or(err, p.Do(ctx))
			}
		})
		return err
	})
}

// BenchmarkList alternates a call on 200 tensors of mixed sizes with one on a slice of their total size, and reports the
// ratio of the median times. The tensors have from 0 bytes to the size in the name, with as many in each power of two.
func BenchmarkList(b *testing.B) {
	calls := []struct {
		name string
		make func(buf any) comm.Call
	}{
		{"sum", func(buf any) comm.Call { return comm.AllReduce(buf, buf, op.Sum) }},
		{"avg", func(buf any) comm.Call { return comm.AllReduce(buf, buf, op.Avg) }},
		{"broadcast", func(buf any) comm.Call { return comm.Broadcast(buf, 0) }},
	}
	for _, links := range transports()[1:] {
		for _, ranks := range []int{2, 4} {
			for _, call := range calls {
				for _, kib := range []int{64, 512, 4096} {
					b.Run(fmt.Sprintf("%s/ranks=%d/%s/%dKiB", links.Name(), ranks, call.name, kib), func(b *testing.B) {
						commtest.Run(b, ranks, func(ctx context.Context, c *comm.Comm) error {
							return alternate(ctx, b, c, listOf(mixedLengths(5, 200, kib<<10/4), func(int) float32 { return 0 }), call.make)
						}, comm.WithTransports(links))
					})
				}
			}
		}
	}
}

func alternate(ctx context.Context, b *testing.B, c *comm.Comm, list [][]float32, call func(buf any) comm.Call) error {
	const warmUps = 3
	flat := slices.Concat(list...)
	var times [2][]time.Duration
	for range warmUps + b.N {
		for way, buf := range []any{flat, list} {
			began := time.Now()
			if err := cmp.Or(c.Do(ctx, call(buf)), c.Do(ctx, comm.Barrier())); err != nil { // a root may be through before the others
				return err
			}
			times[way] = append(times[way], time.Since(began))
		}
	}
	median := func(way int) float64 { return float64(slices.Sorted(slices.Values(times[way][warmUps:]))[b.N/2]) }
	if c.Rank() == 0 {
		b.ReportMetric(median(1), "ns/op")
		b.ReportMetric(median(1)/median(0), "list/slice")
		b.ReportMetric(float64(len(flat))*4/(1<<20), "MiB")
	}
	return nil
}
