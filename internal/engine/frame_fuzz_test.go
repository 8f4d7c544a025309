package engine_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/op"
)

const (
	guardByte = 0xA5
	// firstSparse is the number of the first sparse collective of a workload, after the Dup and the allreduce.
	firstSparse = 2
)

// A workload is one of two ranks, with a call of every sort outstanding.
type workload struct {
	requests comm.Requests
	guards   [][]byte // on both sides of every buffer
}

func (w *workload) buffer(n int) []byte {
	memory := bytes.Repeat([]byte{guardByte}, n+16)
	w.guards = append(w.guards, memory[:8], memory[8+n:])
	return memory[8:][:n]
}

func startWorkload(ctx context.Context, world, dup *comm.Comm) *workload {
	w, peer := new(workload), 1-world.Rank()
	start := func(c *comm.Comm, calls ...comm.Call) { w.requests = append(w.requests, c.Start(ctx, calls...)) }
	for _, c := range []*comm.Comm{world, dup} {
		start(c, comm.Recv(w.buffer(5000), peer, 1))
		start(c, comm.Recv(w.buffer(9), comm.AnyRank, 2))
		start(c, comm.Send(w.buffer(5), peer, 1))
		start(c, comm.Send(w.buffer(9), peer, 2).Mode(comm.Synchronous))
	}
	start(world, comm.Probe[byte](new(comm.Status), peer, 3))
	start(world, comm.Send(w.buffer(1), peer, 3))
	start(world, comm.AllReduce(make([]int32, 3), []int32{-1, -2, -3}, op.Sum))
	start(world, new(comm.Inbox[byte]).Exchange([]int{peer}, [][]byte{w.buffer(7)}).Using(algo.NBX))
	start(world, comm.SparseReduceScatter(w.buffer(4), nil, []int{peer}, [][]byte{w.buffer(4)}, op.Sum).Using(algo.Bruck))
	return w
}

func unwiredPair(ctx context.Context, t testing.TB) (comms []*comm.Comm, closeAll func()) {
	comms, err := comm.Local(ctx, 2, comm.WithTransports(unwired{}), comm.WithSilenceLimit(0))
	require.NoError(t, err)
	return comms, func() { _, _ = comms[0].Close(), comms[1].Close() }
}

// A recording is what a real rank 1 sends for the Dup, and then for the workload.
type recording struct{ dup, workload []byte }

func record(t testing.TB) (r recording) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	comms, closeAll := unwiredPair(ctx, t)
	defer closeAll()
	near, far := heaplink.Pair(2)
	tapped := &tap{Link: far}
	engineOf(comms[0]).Attach(1, near)
	engineOf(comms[1]).Attach(0, tapped)
	other := make(chan *comm.Comm)
	go func() {
		dup, err := comms[1].Dup(ctx)
		assert.NoError(t, err)
		other <- dup
	}()
	dup, err := comms[0].Dup(ctx)
	dups := []*comm.Comm{dup, <-other}
	require.NoError(t, err)
	r.dup = tapped.take()
	first, second := startWorkload(ctx, comms[0], dups[0]), startWorkload(ctx, comms[1], dups[1])
	require.NoError(t, errors.Join(first.requests.WaitAll(), second.requests.WaitAll()))
	require.NoError(t, dups[1].Close())
	r.workload = tapped.take()
	return r
}

// play has rank 1 send stream to a rank 0 that is amid its workload, and then leave. It returns the calls' errors.
func (r recording) play(t *testing.T, stream []byte, m manner) (errs []error) {
	// An engine that loops under its lock would not notice a context.
	defer time.AfterFunc(30*time.Second, func() { panic("the engine hangs") }).Stop()
	ctx := context.Background()
	comms, closeAll := unwiredPair(ctx, t)
	defer closeAll()
	world, e := comms[0], engineOf(comms[0])
	peer := &scriptedLink{script: r.dup}
	e.Attach(1, peer)
	dup, err := world.Dup(ctx)
	require.NoError(t, err)

	peer.say(nil, m)
	w := startWorkload(ctx, world, dup)
	peer.say(stream, m)
	for status := new(comm.Status); !peer.finished() && world.Err() == nil; {
		_ = world.Do(ctx, comm.TryProbe[byte](status, 1, comm.MaxTag)) // reads what no call expects
	}
	peer.hangUp()
	e.Left(1)
	for _, request := range w.requests {
		if err := request.Wait(); err != nil {
			require.ErrorAs(t, err, new(*comm.Error))
			errs = append(errs, err)
		}
	}
	for _, guard := range w.guards {
		require.Equal(t, len(guard), bytes.Count(guard, []byte{guardByte}), "a write strayed from its buffer")
	}
	return errs
}

// encodeFrame returns a frame for the world, as package p2p lays it out.
func encodeFrame(kind uint8, size, key uint64, fingerprint uint32, payload []byte) []byte {
	frame, _ := binary.Append(nil, binary.LittleEndian, []uint64{size<<16 | uint64(kind), key, uint64(fingerprint)})
	return append(frame, payload...)
}

// offersToACollective returns the lengths of all that looks like an RTS to one of the world's collectives from first on.
func offersToACollective(stream []byte, first uint64) (lengths []int64) {
	const firstRTS, lastRTS = 2, 4
	for ; len(stream) >= 24; stream = stream[1:] {
		key := p2p.Key(binary.LittleEndian.Uint64(stream[8:]))
		if seq, _, ok := key.Collective(first); ok && stream[0] >= firstRTS && stream[0] <= lastRTS && key < p2p.Key(0).In(1) && seq >= first {
			lengths = append(lengths, int64(binary.LittleEndian.Uint64(stream)>>16))
		}
	}
	return lengths
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// FuzzFrames holds that no bytes from a peer cause a panic, a stray write, a call that never ends or a large allocation.
func FuzzFrames(f *testing.F) {
	r := record(f)
	for _, m := range []manner{0, 1, 7 | sipping, hasty, hasty | full} {
		f.Add(r.workload, uint8(m))
	}
	const message, offer, push, kinds = 1, 2, 8, 13
	long := bytes.Repeat([]byte{0xEE}, 4200)
	f.Add(encodeFrame(message, uint64(len(long)), 1, element.Byte.ID, long), uint8(31))
	for kind := range uint8(kinds) {
		for _, size := range []uint64{9, 1 << 30, 1<<56 - 1} {
			frame := func(kind uint8, key uint64) []byte { return encodeFrame(kind, size, key, element.Byte.ID, nil) }
			f.Add(slices.Concat(frame(kind, 1), long[:32]), uint8(0))
			f.Add(slices.Concat(frame(offer, 2), frame(kind, 1), long[:9]), uint8(0))
			f.Add(slices.Concat(frame(kind, 77), frame(push, 1), long[:9]), uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte, m uint8) {
		const modest = 1 << 20
		// A sparse collective takes whatever length the host can hold, by design.
		if slices.ContainsFunc(offersToACollective(stream, firstSparse), func(n int64) bool { return n > modest && call.FitsInMemory(n) }) {
			t.Skip("a legal length that is too long to try")
		}
		before := allocatedBytes()
		r.play(t, stream, manner(m))
		assert.Less(t, allocatedBytes()-before, uint64(16*modest+100*len(stream)))
	})
}

// The fuzzer starts from frames that reach every call, and not from ones that are refused at once.
func TestARecordedPeerCompletesEveryCall(t *testing.T) {
	r := record(t)
	assert.Empty(t, r.play(t, r.workload, 0))
	assert.NotEmpty(t, r.play(t, r.workload[:len(r.workload)/2], 0))
}
