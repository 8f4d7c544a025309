package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
)

const costNeighbours = 6

// A sparseJob is many ranks in this process, each of which sends one number to each of its neighbours.
type sparseJob struct {
	comms   []*comm.Comm
	to      [][]int
	inboxes []comm.Inbox[int64]
}

func newSparseJob(tb testing.TB, ranks int, options ...comm.Option) *sparseJob {
	comms, err := comm.Local(tb.Context(), ranks, options...)
	require.NoError(tb, err)
	all := &sparseJob{comms: comms, inboxes: make([]comm.Inbox[int64], ranks)}
	for rank := range ranks {
		var to []int
		for _, skip := range rand.New(rand.NewPCG(6, uint64(rank))).Perm(ranks - 1)[:costNeighbours] {
			to = append(to, (rank+1+skip)%ranks)
		}
		all.to = append(all.to, to)
	}
	return all
}

func (all *sparseJob) each(tb testing.TB, f func(ctx context.Context, c *comm.Comm) error) {
	require.NoError(tb, errors.Join(onEachRank(all.comms, func(c *comm.Comm) error { return f(tb.Context(), c) })...))
}

func (all *sparseJob) close(tb testing.TB) {
	all.each(tb, func(_ context.Context, c *comm.Comm) error { return c.Close() })
}

func (all *sparseJob) exchange(tb testing.TB, protocol algo.Algorithm, rounds int) {
	parts := slices.Repeat([][]int64{{1}}, costNeighbours)
	all.each(tb, func(ctx context.Context, c *comm.Comm) (err error) {
		for i := 0; i < rounds && err == nil; i++ {
			err = c.Do(ctx, all.inboxes[c.Rank()].Exchange(all.to[c.Rank()], parts).Using(protocol))
		}
		return err
	})
	delivered := 0
	for _, inbox := range all.inboxes {
		delivered += len(inbox.Data)
	}
	require.Equal(tb, costNeighbours*len(all.comms), delivered)
}

// A cost is what one exchange takes, as the mean over ranks. Frames and bytes are those on the links, headers included.
type cost struct{ frames, bytes float64 }

// countCost calls settle once the links are made. A rank may have a link, and still be shaking hands on a second one
// that its peer dialed at the same time. Those bytes would be counted.
func countCost(tb testing.TB, protocol algo.Algorithm, ranks int, settle func()) cost {
	counter := new(counter)
	all := newSparseJob(tb, ranks, comm.WithTransports(counter.network(tb)))
	defer all.close(tb)
	all.exchange(tb, protocol, 1) // makes the links
	settle()
	counter.frames.Store(0)
	counter.bytes.Store(0)
	all.exchange(tb, protocol, 1)
	p := float64(ranks)
	return cost{float64(counter.frames.Load()) / p, float64(counter.bytes.Load()) / p}
}

// BenchmarkSparseCost counts, and does not time. Run it with -benchtime 1x.
func BenchmarkSparseCost(b *testing.B) {
	for _, protocol := range algo.For("sparse") {
		for ranks := 16; ranks <= 1024; ranks *= 4 {
			b.Run(fmt.Sprintf("%s/%d", protocol, ranks), func(b *testing.B) {
				c := countCost(b, protocol, ranks, func() { time.Sleep(100 * time.Millisecond) })
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(c.frames, "messages/rank")
				b.ReportMetric(c.bytes, "bytes/rank")
			})
		}
	}
}

func TestNBXGrowsAsLogPAndAllToAllAsP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const header, number, k = 24, 8, costNeighbours
		for ranks := 16; ranks <= long.Pick(64, 1024); ranks *= 4 {
			rounds := float64(bits.Len(uint(ranks - 1)))
			nbx := countCost(t, algo.NBX, ranks, synctest.Wait)
			assert.InDelta(t, 2*k+rounds, nbx.frames, 0, "%d ranks", ranks)
			assert.InDelta(t, (2*k+rounds)*header+k*number, nbx.bytes, 0, "%d ranks", ranks)
			if ranks <= 256 { // beyond, making half a million links is left to the benchmark
				all := countCost(t, algo.ByAllToAll, ranks, synctest.Wait)
				assert.InDelta(t, ranks-1+k, all.frames, 0, "%d ranks", ranks)
				assert.InDelta(t, (ranks-1+k)*(header+number), all.bytes, 0, "%d ranks", ranks)
			}
		}
	})
}

func TestEachProtocolHasTrafficOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for protocol, want := range map[algo.Algorithm]cost{
			algo.Bruck: {6, 337}, algo.BruckInline: {6, 337}, algo.ByAccumulate: {12, 512}, algo.ByReduceScatter: {12, 588},
			algo.Auto: {6, 337}, algo.Bruck.Radix(3): {frames: 8}, algo.Bruck.Radix(8): {frames: 14}, algo.Bruck.Radix(64): {frames: 63},
			algo.BruckInline.Radix(4): {frames: 9}, algo.NBX.Radix(4): {frames: 21}, algo.ByAccumulate.Radix(4): {frames: 15},
		} {
			got := countCost(t, protocol, 64, synctest.Wait)
			assert.InDelta(t, want.frames, got.frames, 0, protocol)
			if want.bytes > 0 {
				assert.InDelta(t, want.bytes, got.bytes, 3, protocol)
			}
		}
	})
}

func TestSparseReduceScatterCombinesOnTheWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ranks, block = 16, 1000
		counter := new(counter)
		ctx, comms := local(t, ranks, comm.WithTransports(counter.network(t)))
		runTogether(ctx, t, comms, func(int) comm.Call { return comm.Barrier().Using(algo.Bruck) }) // which makes the links
		synctest.Wait()
		counter.bytes.Store(0)
		runTogether(ctx, t, comms, func(int) comm.Call {
			return comm.SparseReduceScatter(make([]byte, block), nil, []int{0}, [][]byte{make([]byte, block)}, op.Sum).Using(algo.Bruck)
		})
		assert.InDelta(t, (ranks-1)*block, counter.bytes.Load(), 2*block, "one block from each rank, and headers")
	})
}

func TestUpTo512BytesGoInline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := new(counter)
		ctx, comms := local(t, 2, comm.WithTransports(counter.network(t)))
		requireUsable(ctx, t, comms)
		frames := func(protocol algo.Algorithm, bytes int) int64 {
			synctest.Wait()
			counter.frames.Store(0)
			runTogether(ctx, t, comms, func(rank int) comm.Call {
				return new(comm.Inbox[byte]).Exchange([]int{1 - rank}, [][]byte{make([]byte, bytes)}).Using(protocol)
			})
			return counter.frames.Load() / 2
		}
		assert.Equal(t, []int64{1, 2, 1}, []int64{frames(algo.Bruck, 512), frames(algo.Bruck, 513), frames(algo.BruckInline, 10_000)})
	})
}

// allocatedInPiecesOf returns the bytes that the process has allocated in pieces of at least that size.
func allocatedInPiecesOf(size uint32) uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	for _, class := range stats.BySize {
		if class.Size < size {
			stats.TotalAlloc -= class.Mallocs * uint64(class.Size)
		}
	}
	return stats.TotalAlloc
}

// firstNBXAllocates returns what a rank allocates in its first exchange: in all, and in pieces of at least a size.
func firstNBXAllocates(t *testing.T, ranks int, piece uint32) (total, large int) {
	all := newSparseJob(t, ranks)
	defer all.close(t)
	// The links are made first, since they outlast the call.
	all.each(t, func(ctx context.Context, c *comm.Comm) (err error) {
		for _, to := range all.to[c.Rank()] {
			err = errors.Join(err, c.Do(ctx, comm.Send([]byte{}, to, 0)))
		}
		for hop := 1; hop < ranks; hop *= 2 {
			err = errors.Join(err, c.Do(ctx, comm.Send([]byte{}, (c.Rank()+hop)%ranks, 0)))
		}
		return errors.Join(err, c.Do(ctx, comm.Barrier()))
	})
	perRank := func(size uint32) int { return int(allocatedInPiecesOf(size) / uint64(ranks)) }
	start, startLarge := perRank(0), perRank(piece)
	all.exchange(t, algo.NBX, 1) // the first, which finds no memory to reuse
	total, large = perRank(0)-start, perRank(piece)-startLarge
	t.Logf("one of %d ranks allocated %d bytes, %d of them in large pieces", ranks, total, large)

	vector := make([][]byte, ranks)
	for i := range vector {
		vector[i] = make([]byte, piece)
	}
	assert.GreaterOrEqual(t, perRank(piece)-startLarge, len(vector[0]), "the measure must notice one piece on each rank")
	return total, large
}

func TestNBXHoldsNothingOfSizeP(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector empties pools")
	}
	// A call's fixed costs come in smaller pieces. This is a byte for each rank in the long run, and else a word.
	const piece = 1024
	ranks := long.Pick(piece/8, piece)
	total, large := firstNBXAllocates(t, ranks, piece)
	fewer, _ := firstNBXAllocates(t, ranks/4, piece)
	assert.Less(t, large, piece/2, "a rank's share of the large pieces")
	assert.Less(t, total-fewer, 8*piece, "the barrier has more rounds, but a word for each further rank of the long run would be too much")
}

// A counter counts what the links of a network carry. They take a short write whole, so one write is one frame.
type counter struct{ frames, bytes atomic.Int64 }

func (c *counter) network(tb testing.TB) transport.Transport {
	return linktest.Wrap(commtest.NewNetwork(tb), func(link transport.Link) transport.Link { return countedLink{link, c} })
}

type countedLink struct {
	transport.Link
	counter *counter
}

func (l countedLink) Write(head, body []byte) (int, error) {
	l.counter.frames.Add(1)
	l.counter.bytes.Add(int64(len(head) + len(body)))
	return l.Link.Write(head, body)
}
