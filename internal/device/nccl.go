package device

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/sched"
)

// finalizeWithin is how long NCCL may take to send what it still holds.
const finalizeWithin = 2 * time.Second

// nccl is the fabric of ranks that each have a GPU of their own.
type nccl struct {
	*workspace
	rank int
	comm cuda.Comm // nil once it has been aborted
}

// run begins with a barrier on the host, since NCCL would not notice that the ranks disagree, or that one never comes.
// It ends with another, since a rank that aborts NCCL may let its peers' kernels end without the data or an error.
func (f *nccl) run(c direct) error {
	if err := c.Barrier(); err != nil || c.longest == 0 {
		return err
	}
	var err error
	if call := f.native(c.collective); call != nil {
		err = f.perform(c.execution, call)
	} else {
		err = c.do()
	}
	if err != nil {
		f.abort() // its kernels would wait for ever
	}
	if err = cmp.Or(err, f.queue.wait()); err != nil {
		return err
	}
	return c.Barrier()
}

// perform calls NCCL, and returns once its kernels have ended. They may wait for a dead peer, so nothing is
// queued behind them: compiling a kernel, or adding to a full stream, would block the one goroutine that can abort them.
func (f *nccl) perform(ctx canceler, call func() error) error {
	if err := f.enqueue(ctx, call); err != nil {
		return err
	}
	return poll(ctx, func() (idle bool, err error) {
		if idle, err = f.device.GPU.Idle(f.queue.stream); err == nil {
			_, err = f.comm.Poll()
		}
		return idle, err
	})
}

// enqueue calls NCCL, and returns once the call's work is in the queue.
func (f *nccl) enqueue(ctx canceler, call func() error) error {
	runtime.LockOSThread() // some versions tie a call in progress to the thread that made it
	defer runtime.UnlockOSThread()
	f.queue.do(call)
	if f.queue.err != nil {
		return failed(f.queue.err)
	}
	return poll(ctx, f.comm.Poll)
}

// native returns the call that does all of c, if NCCL has one that keeps our promises.
func (f *nccl) native(c *collective) func() error {
	dst, src, stream := pointerTo(c.Call.Dst), pointerTo(c.Call.Src), f.queue.stream
	r, reduces := nativeReduction(c.Call.Op, c.Call.Elem.Inner.Number, c.longest)
	r.Dst, r.Src = dst, src
	switch {
	case c.Call.Uneven():
	case c.kind == sched.Broadcast:
		return func() error { return f.comm.Broadcast(dst, c.longest, c.root, stream) }
	case c.kind == sched.AllGather:
		return func() error { return f.comm.AllGather(dst, src, c.longest, stream) }
	case c.kind == sched.AllReduce && reduces:
		return func() error { return f.comm.AllReduce(r, stream) }
	case c.kind == sched.ReduceScatter && reduces:
		return func() error { return f.comm.ReduceScatter(r, stream) }
	case c.kind == sched.Reduce && reduces:
		if c.Rank != c.root {
			r.Dst = 0
		}
		return func() error { return f.comm.Reduce(r, c.root, stream) }
	}
	return nil
}

var (
	nativeOps   = map[kernel.Op]cuda.Op{kernel.Sum: cuda.Sum, kernel.Prod: cuda.Prod, kernel.Min: cuda.Min, kernel.Max: cuda.Max}
	nativeTypes = map[datatype.Type]cuda.Type{
		datatype.Int8: cuda.Int8, datatype.Int32: cuda.Int32, datatype.Int64: cuda.Int64,
		datatype.Uint8: cuda.Uint8, datatype.Uint32: cuda.Uint32, datatype.Uint64: cuda.Uint64,
		datatype.Half: cuda.Float16, datatype.BHalf: cuda.BFloat16, datatype.Float32: cuda.Float32, datatype.Float64: cuda.Float64,
	}
)

// nativeReduction leaves out NCCL's average, which overflows, and its minimum and maximum of floats, which may drop a NaN.
func nativeReduction(o kernel.Op, t datatype.Type, bytes int) (cuda.Reduction, bool) {
	op, hasOp := nativeOps[o]
	typ, hasType := nativeTypes[t]
	if !hasOp || !hasType || typ >= cuda.Float16 && (op == cuda.Min || op == cuda.Max) {
		return cuda.Reduction{}, false
	}
	return cuda.Reduction{Count: bytes / t.Size(), Type: typ, Op: op}, true
}

func (f *nccl) collect(ex *execution, out [][]byte, senders, bytes int) error {
	in := make([][]byte, f.ranks)
	for from := range senders {
		in[from] = f.slot(f.memory, from)[:bytes]
	}
	return f.move(ex, out, in, false)
}

func (*nccl) release(*execution) error { return nil }

func (f *nccl) move(ex *execution, out, in [][]byte, _ bool) error {
	f.queue.copy(in[f.rank], out[f.rank])
	var sends, receives []cuda.Transfer
	for peer := range f.ranks {
		data, room := out[peer], in[peer]
		if peer == f.rank {
			continue
		}
		if element.Overlap(data, room) { // an alltoall in place
			f.queue.copy(f.slot(f.memory, peer), data)
			data = f.slot(f.memory, peer)[:len(data)]
		}
		if len(data) > 0 {
			sends = append(sends, cuda.Transfer{At: pointerTo(data), Bytes: len(data), Peer: peer})
		}
		if len(room) > 0 {
			receives = append(receives, cuda.Transfer{At: pointerTo(room), Bytes: len(room), Peer: peer})
		}
	}
	if len(sends)+len(receives) == 0 {
		return nil
	}
	return f.perform(ex, func() error { return f.comm.Exchange(sends, receives, f.queue.stream) })
}

func (f *nccl) abort() {
	if f.comm != nil {
		_ = f.comm.Abort() // the error that led to it says more
		f.comm = nil
	}
}

// close aborts NCCL only if that does not finish by itself.
func (f *nccl) close() {
	if f.comm == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), finalizeWithin)
	defer cancel()
	if f.enqueue(ctx, f.comm.Finalize) != nil {
		f.abort()
	} else {
		_ = f.comm.Destroy() // no call is left to return an error
	}
}
