package device

import (
	"cmp"
	"context"
	"time"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/sched"
)

const (
	// finalizeWithin is how long NCCL may take to send what it still holds.
	finalizeWithin = 2 * time.Second
	// endWithin is how long anything waits for NCCL to destroy or abort a communicator. It stops the communicator's work
	// at once, but then waits for the host's other ranks to end theirs, which they may do much later or never.
	endWithin = time.Second
)

// nccl is the fabric of ranks that each have a GPU of their own.
type nccl struct {
	*workspace
	rank   int
	turn   *turn
	thread *thread
	comm   cuda.Comm // only that thread calls it; nil if the join did not begin
	over   bool      // end has been called
}

// run begins with the barrier of taking turns, since NCCL would not notice that the ranks disagree, or that one never comes.
// It ends with another, since a rank that aborts NCCL may let its peers' kernels end without the data or an error.
func (f *nccl) run(c *direct) error {
	switch {
	case f.over: // the communicator is about to fail
		<-c.Done()
		return c.Err()
	case c.longest == 0:
		return c.Barrier()
	}
	do := c.do
	if call := f.native(c.collective); call != nil {
		do = func() error { return f.perform(c.execution, call) }
	} else if err := c.compile(); err != nil {
		return err
	}
	err := f.alone(c.execution, func() error {
		err := do()
		if err != nil {
			f.end(f.abort) // its kernels would wait for ever
		}
		return cmp.Or(err, f.queue.wait())
	})
	if err != nil {
		return err
	}
	return c.Barrier()
}

// alone is a collective that runs work when nothing else of the process can deadlock with NCCL. That must make no synchronizing call.
func (f *nccl) alone(ex *execution, work func() error) error {
	return f.turn.during(ex, func() error {
		driverGate.enterNCCL()
		defer driverGate.leaveNCCL()
		return work()
	})
}

// perform is await from any goroutine.
func (f *nccl) perform(ctx canceler, call func() error) error {
	if f.queue.err != nil {
		return failed(f.queue.err)
	}
	f.queue.pending = true
	return <-f.thread.start(func() error { return f.await(ctx, call) })
}

// await calls NCCL on its thread, and returns once its kernels have ended. They may wait for a dead peer, so nothing is
// queued behind them: adding to a full stream would block the one goroutine that can have them aborted.
func (f *nccl) await(ctx canceler, call func() error) error {
	if err := call(); err != nil {
		return failed(err)
	}
	if err := poll(ctx, f.comm.Poll); err != nil { // until then the kernels may not be in the stream
		return err
	}
	return poll(ctx, func() (idle bool, err error) {
		if idle, err = f.device.GPU.Idle(f.queue.stream); err == nil {
			_, err = f.comm.Poll()
		}
		return idle, err
	})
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

func (f *nccl) abort() error {
	if f.comm == nil {
		return nil
	}
	return f.comm.Abort()
}

// end makes the last call on NCCL's thread. It drops the error: either another has led to it, or no call is left to return one.
func (f *nccl) end(last func() error) {
	f.over = true
	f.thread.start(last)
	f.thread.stop()
	select {
	case <-f.thread.ended:
	case <-time.After(endWithin):
	}
}

// close aborts NCCL only if that does not finish by itself. Either way NCCL frees memory, which synchronizes.
func (f *nccl) close() {
	if !f.over {
		last := f.abort
		if f.comm != nil && <-f.thread.start(f.finalize) == nil {
			last = f.comm.Destroy
		}
		leave := driverGate.synchronize()
		f.end(last)
		leave()
	}
	f.device.cleanups.Go(func() {
		<-f.thread.ended // a call that is stuck may yet use the workspace
		f.workspace.close()
	})
}

func (f *nccl) finalize() error {
	ctx, cancel := context.WithTimeout(context.Background(), finalizeWithin)
	defer cancel()
	if err := f.comm.Finalize(); err != nil {
		return err
	}
	return poll(ctx, f.comm.Poll)
}
