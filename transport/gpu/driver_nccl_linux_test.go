//go:build cgo

package gpu

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/test/fakegpu"
)

func (b driverBench) newID() cuda.ID {
	b.t.Helper()
	nccl, err := b.NCCL()
	require.NoError(b.t, err)
	id, err := nccl.NewID()
	require.NoError(b.t, err)
	return id
}

// joinHere ties the communicator to this goroutine's thread, which ends with the test.
func (b driverBench) joinHere(id cuda.ID, rank, size int) cuda.Comm {
	b.t.Helper()
	runtime.LockOSThread()
	nccl, err := b.NCCL()
	require.NoError(b.t, err)
	q, err := nccl.Join(id, rank, size)
	require.NoError(b.t, err)
	return q
}

func (b driverBench) beginJoin(id cuda.ID, rank, size int) cuda.Comm {
	b.t.Helper()
	nccl, err := b.NCCL()
	require.NoError(b.t, err)
	q := &threadedComm{calls: make(chan func())}
	go func() {
		runtime.LockOSThread()
		for call := range q.calls {
			call()
		}
	}()
	b.t.Cleanup(func() { close(q.calls) })
	require.NoError(b.t, q.do(func() (err error) { q.comm, err = nccl.Join(id, rank, size); return err }))
	return q
}

// A threadedComm has a thread of its own, so that any goroutine may call it.
type threadedComm struct {
	comm  cuda.Comm
	calls chan func()
}

func (q *threadedComm) do(call func() error) error {
	result := make(chan error)
	q.calls <- func() { result <- call() }
	return <-result
}

func (q *threadedComm) Poll() (ready bool, err error) {
	err = q.do(func() error { ready, err = q.comm.Poll(); return err })
	return ready, err
}

func (q *threadedComm) AllReduce(r cuda.Reduction, s cuda.Stream) error {
	return q.do(func() error { return q.comm.AllReduce(r, s) })
}

func (q *threadedComm) Reduce(r cuda.Reduction, root int, s cuda.Stream) error {
	return q.do(func() error { return q.comm.Reduce(r, root, s) })
}

func (q *threadedComm) ReduceScatter(r cuda.Reduction, s cuda.Stream) error {
	return q.do(func() error { return q.comm.ReduceScatter(r, s) })
}

func (q *threadedComm) Broadcast(buf cuda.Pointer, bytes, root int, s cuda.Stream) error {
	return q.do(func() error { return q.comm.Broadcast(buf, bytes, root, s) })
}

func (q *threadedComm) AllGather(dst, src cuda.Pointer, bytes int, s cuda.Stream) error {
	return q.do(func() error { return q.comm.AllGather(dst, src, bytes, s) })
}

func (q *threadedComm) Exchange(sends, receives []cuda.Transfer, s cuda.Stream) error {
	return q.do(func() error { return q.comm.Exchange(sends, receives, s) })
}

func (q *threadedComm) Finalize() error { return q.do(q.comm.Finalize) }
func (q *threadedComm) Destroy() error  { return q.do(q.comm.Destroy) }
func (q *threadedComm) Abort() error    { return q.do(q.comm.Abort) }

// joinBenches returns a ready communicator for each.
func joinBenches(benches ...driverBench) []cuda.Comm {
	id := benches[0].newID()
	var comms []cuda.Comm
	for rank, b := range benches {
		comms = append(comms, b.beginJoin(id, rank, len(benches)))
	}
	for _, q := range comms {
		require.NoError(benches[0].t, pollBinding(q.Poll))
	}
	return comms
}

// complete waits for an operation that was begun with the given result.
func (b driverBench) complete(q cuda.Comm, err error) error {
	if err != nil {
		return err
	}
	if err := pollBinding(q.Poll); err != nil {
		return err
	}
	return pollBinding(func() (bool, error) { return b.Idle(b.stream) })
}

func int32Bytes(count int, value func(i int) int) []byte {
	data := make([]byte, 4*count)
	for i := range count {
		binary.NativeEndian.PutUint32(data[4*i:], uint32(value(i)))
	}
	return data
}

func TestBindingRunsCollectives(t *testing.T) {
	for size, block := range map[int]int{1: 5, 3: 300_001, 8: 7} { // The long blocks go round the fake's rings.
		t.Run(strconv.Itoa(size), func(t *testing.T) { checkBoundCollectives(t, size, block) })
	}
}

func checkBoundCollectives(t *testing.T, size, block int) {
	count, root := size*block, size-1
	benches, inputs := []driverBench{newDriverBench(t, fakegpu.Devices, "8")}, [][]byte{}
	for rank := range size {
		if rank > 0 {
			benches = append(benches, benches[0].on(rank))
		}
		inputs = append(inputs, int32Bytes(count, func(i int) int { return i - rank }))
	}
	comms := joinBenches(benches...)
	blockOf := func(data []byte, rank int) []byte { return data[4*block*rank:][:4*block] }
	blockAt := func(p cuda.Pointer, rank int) cuda.Pointer { return p + cuda.Pointer(4*block*rank) }
	// check runs an operation on every rank at once, on a buffer that holds the rank's input.
	check := func(name string, begin func(rank int, p cuda.Pointer) error, want func(rank int) []byte) {
		var group errgroup.Group
		buffers := make([]cuda.Pointer, size)
		for rank, b := range benches {
			buffers[rank] = b.put(inputs[rank])
		}
		for rank, b := range benches {
			group.Go(func() error { return b.complete(comms[rank], begin(rank, buffers[rank])) })
		}
		require.NoError(t, group.Wait(), name)
		for rank, b := range benches {
			require.True(t, bytes.Equal(want(rank), b.get(buffers[rank], 4*count)), "%s, rank %d", name, rank)
		}
	}
	collect := func(part func(from int) []byte) (all []byte) {
		for from := range size {
			all = append(all, part(from)...)
		}
		return all
	}

	sums := int32Bytes(count, func(i int) int { return size*i - size*(size-1)/2 })
	check("AllReduce", func(rank int, p cuda.Pointer) error {
		return comms[rank].AllReduce(cuda.Reduction{Dst: p, Src: p, Count: count, Type: cuda.Int32, Op: cuda.Sum}, benches[rank].stream)
	}, func(int) []byte { return sums })

	check("Reduce", func(rank int, p cuda.Pointer) error {
		return comms[rank].Reduce(cuda.Reduction{Dst: p, Src: p, Count: count, Type: cuda.Int32, Op: cuda.Max}, root, benches[rank].stream)
	}, func(rank int) []byte { return inputs[rank%max(root, 1)] }) // Rank 0 has the largest, which only the root takes.

	check("ReduceScatter", func(rank int, p cuda.Pointer) error {
		r := cuda.Reduction{Dst: blockAt(p, rank), Src: p, Count: block, Type: cuda.Int32, Op: cuda.Min}
		return comms[rank].ReduceScatter(r, benches[rank].stream)
	}, func(rank int) []byte {
		want := slices.Clone(inputs[rank])
		copy(blockOf(want, rank), blockOf(inputs[size-1], rank))
		return want
	})

	check("Broadcast", func(rank int, p cuda.Pointer) error {
		return comms[rank].Broadcast(p, 4*count, root, benches[rank].stream)
	}, func(int) []byte { return inputs[root] })

	check("AllGather", func(rank int, p cuda.Pointer) error {
		return comms[rank].AllGather(p, blockAt(p, rank), 4*block, benches[rank].stream)
	}, func(int) []byte { return collect(func(from int) []byte { return blockOf(inputs[from], from) }) })

	var sources []cuda.Pointer
	for rank, b := range benches {
		sources = append(sources, b.put(inputs[rank]))
	}
	check("Exchange", func(rank int, p cuda.Pointer) error {
		var sends, receives []cuda.Transfer
		for peer := range size {
			for _, half := range []cuda.Pointer{0, cuda.Pointer(2 * block)} {
				sends = append(sends, cuda.Transfer{At: blockAt(sources[rank], peer) + half, Bytes: 2 * block, Peer: peer})
				receives = append(receives, cuda.Transfer{At: blockAt(p, peer) + half, Bytes: 2 * block, Peer: peer})
			}
		}
		return comms[rank].Exchange(sends, receives, benches[rank].stream)
	}, func(rank int) []byte { return collect(func(from int) []byte { return blockOf(inputs[from], rank) }) })

	for rank, q := range comms {
		require.NoError(t, benches[rank].complete(q, q.Finalize()))
		require.NoError(t, q.Destroy())
		require.NoError(t, q.Abort())
		require.ErrorIs(t, q.Finalize(), errNCCLCommEnded)
	}
}

func TestBindingAbortsWhenAPeerProcessHasDied(t *testing.T) {
	b := newDriverBench(t)
	p := b.put(int32Bytes(1, func(int) int { return 21 }))
	r := cuda.Reduction{Dst: p, Src: p, Count: 1, Type: cuda.Int32}
	if text, ok := rerunWith(); ok {
		id, err := hex.DecodeString(text)
		require.NoError(t, err)
		q := b.beginJoin(cuda.ID(id), 1, 2)
		require.NoError(t, pollBinding(q.Poll))
		for {
			require.NoError(t, b.complete(q, q.AllReduce(r, b.stream)))
		}
	}
	id := b.newID()
	peer := rerunTest(t, hex.EncodeToString(id[:]))
	peer.Env = append(peer.Env, "NCCL_HOSTID=other", fakegpu.Die+"=ncclAllReduce:2")
	require.NoError(t, peer.Start())
	q := b.beginJoin(id, 0, 2)
	require.NoError(t, pollBinding(q.Poll))
	require.NoError(t, b.complete(q, q.AllReduce(r, b.stream)))
	assert.Equal(t, int32Bytes(1, func(int) int { return 42 }), b.get(p, 4))
	require.EqualError(t, peer.Wait(), "signal: killed")

	require.NoError(t, q.AllReduce(r, b.stream))
	require.NoError(t, pollBinding(q.Poll))
	for range 10 {
		require.False(t, b.idle(b.stream))
	}
	require.NoError(t, q.Abort())
	assert.True(t, b.idle(b.stream))
}

func TestBindingNamesNCCLsErrors(t *testing.T) {
	t.Run("one GPU twice", func(t *testing.T) {
		b := newDriverBench(t)
		id := b.newID()
		for _, q := range []cuda.Comm{b.beginJoin(id, 0, 2), b.beginJoin(id, 1, 2)} {
			require.EqualError(t, pollBinding(q.Poll), "ncclCommInitRankConfig: invalid usage (5); NCCL last said: two ranks are on one GPU")
		}
	})
	t.Run("later", func(t *testing.T) {
		b := newDriverBench(t, fakegpu.Fail, "ncclBroadcast:1:6")
		q := joinBenches(b)[0]
		require.NoError(t, q.Broadcast(b.alloc(1), 1, 0, b.stream))
		require.ErrorContains(t, pollBinding(q.Poll), "ncclBroadcast: remote error (6)")
		require.NoError(t, q.Abort())
	})
	t.Run("in a group", func(t *testing.T) {
		dir := t.TempDir()
		b := newDriverBench(t, fakegpu.ReportDir, dir)
		err := joinBenches(b)[0].Exchange([]cuda.Transfer{{}, {Peer: 1}, {}}, nil, b.stream)
		require.ErrorContains(t, err, "ncclSend: invalid argument (4)")
		require.NoError(t, b.Close())
		report := fakegpu.ReadReports(t, dir)[0]
		assert.Equal(t, []int{2, 1, 1}, []int{report.Calls["ncclSend"], report.Calls["ncclGroupEnd"], report.Live.Communicators})
	})
	t.Run("without ncclGetLastError", func(t *testing.T) {
		fakes := fakegpu.BuildWithout(t, "ncclGetLastError")
		driver, err := loadDriver(libraries{fakes.CUDA, fakes.NCCL})
		require.NoError(t, err)
		nccl, err := driverBench{t: t, driver: driver}.on(0).NCCL()
		require.NoError(t, err)
		assert.Equal(t, 22903, nccl.Version())
		_, err = nccl.Join(cuda.ID{}, 1, 1)
		require.EqualError(t, err, "ncclCommInitRankConfig: invalid argument (4)")
	})
	t.Run("from the driver", func(t *testing.T) {
		b := newDriverBench(t, fakegpu.Fail, "cuCtxPushCurrent:2:999")
		nccl, err := b.NCCL()
		require.NoError(t, err)
		_, err = nccl.NewID()
		require.EqualError(t, err, "cuCtxPushCurrent: CUDA_ERROR_UNKNOWN (999)")
	})
}

func TestFakeNCCLQueuesOnlyWhenPolled(t *testing.T) {
	b := newDriverBench(t)
	q, src, dst := joinBenches(b)[0], b.put([]byte{1}), b.put([]byte{0})
	pinned := b.pin(1) // which may not be done while NCCL is at work
	require.NoError(t, q.AllGather(dst, src, 1, b.stream))
	ready, err := q.Poll()
	require.NoError(t, err)
	assert.False(t, ready)
	require.NoError(t, b.Download(pinned, dst, b.stream))
	b.drain()
	assert.Equal(t, []byte{0}, pinned)
	require.NoError(t, b.complete(q, nil))
	assert.Equal(t, []byte{1}, b.get(dst, 1))
}

func TestFakeNCCLDropsNaN(t *testing.T) {
	first := newDriverBench(t, fakegpu.Devices, "2")
	benches := []driverBench{first, first.on(1)}
	one := int(math.Float32bits(1))
	var group errgroup.Group
	buffers := []cuda.Pointer{first.put(int32Bytes(2, func(int) int { return one })), benches[1].put(int32Bytes(2, func(int) int { return -1 }))}
	for rank, q := range joinBenches(benches...) {
		b, p := benches[rank], buffers[rank]
		r := cuda.Reduction{Dst: p, Src: p, Count: 2, Type: cuda.Float32, Op: cuda.Max}
		group.Go(func() error { return b.complete(q, q.AllReduce(r, b.stream)) })
	}
	require.NoError(t, group.Wait())
	assert.Equal(t, int32Bytes(2, func(int) int { return one }), benches[1].get(buffers[1], 8))
}
