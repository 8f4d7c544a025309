package bench

import (
	"context"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

// A bufferSet owns the buffers of one variant, whatever their element type and memory. Its trials share them, so run one at a time.
type bufferSet interface {
	trial(s shape, inPlace bool) trial
	release() error
}

func newBufferSet(c *comm.Comm, cfg Config, v variant) (bufferSet, error) {
	b := base{variant: v, comm: c, applied: cfg.applied(v.op), device: cfg.Device}
	b.length, b.unalign = v.shapeOf(cfg.lastSize(), c.Size()).length, cfg.Unalign
	if cfg.Algorithm != algo.Auto { // otherwise the calls are exactly those of a program that names no algorithm
		b.algorithm = cfg.Algorithm
	}
	return bufferMakers[v.typ](b)
}

var bufferMakers = [...]func(base) (bufferSet, error){
	datatype.Int8:       integers[int8],
	datatype.Int16:      integers[int16],
	datatype.Int32:      integers[int32],
	datatype.Int64:      integers[int64],
	datatype.Uint8:      integers[uint8],
	datatype.Uint16:     integers[uint16],
	datatype.Uint32:     integers[uint32],
	datatype.Uint64:     integers[uint64],
	datatype.Half:       floats(func(x float64) datatype.Float16 { return datatype.NewFloat16(float32(x)) }),
	datatype.BHalf:      floats(func(x float64) datatype.BFloat16 { return datatype.NewBFloat16(float32(x)) }),
	datatype.Float32:    floats(func(x float64) float32 { return float32(x) }),
	datatype.Float64:    floats(func(x float64) float64 { return x }),
	datatype.Complex64:  complexes[complex64],
	datatype.Complex128: complexes[complex128],
}

// A base is the part of [buffers] that does not depend on the element type.
type base struct {
	variant
	comm      *comm.Comm
	applied   op.Op // op, made wide or reproducible as the config says
	algorithm algo.Algorithm
	device    Device
	length    int // of the longest buffer
	unalign   int
}

// buffers is the [bufferSet] for elements T in buffers B.
type buffers[T datatype.Number, B comm.Buffer] struct {
	base
	pattern[T]
	store[T, B]
	in, out B
}

func integers[T integer](b base) (bufferSet, error) {
	return typed(b, integerPattern[T](b.op, b.comm.Size()))
}

func floats[T datatype.Number](from func(float64) T) func(base) (bufferSet, error) {
	return func(b base) (bufferSet, error) { return typed(b, arithmeticPattern(b.op, b.comm.Size(), from)) }
}

// Complex inputs are x + slope*x*i, and so is the reference. A product of such numbers is not of that form, so its inputs are real.
func complexes[T complex64 | complex128](b base) (bufferSet, error) {
	slope := -2.0
	if b.op == op.Prod {
		slope = 0
	}
	return floats(func(x float64) T { return T(complex(x, slope*x)) })(b)
}

func typed[T datatype.Number](b base, p pattern[T]) (bufferSet, error) {
	from, to := b.unalign, b.unalign+b.length
	if b.device == nil {
		return &buffers[T, []T]{b, p, sliceStore[T]{}, make([]T, to)[from:], make([]T, to)[from:]}, nil
	}
	s, err := newDeviceStore[T](b.device.Backend(), to)
	if err != nil {
		return nil, err
	}
	return &buffers[T, deviceBuffer[T]]{b, p, s, s.slice(s.in, from, to), s.slice(s.out, from, to)}, nil
}

// operands returns the parts of the buffers that a call uses on this rank.
func (b *buffers[T, B]) operands(s shape, inPlace bool) (dst, src B) {
	rank, slice := b.comm.Rank(), b.slice
	dst, src = slice(b.out, 0, s.length), slice(b.in, 0, s.length)
	if inPlace {
		src = dst
	}
	switch {
	case b.gathers() && !b.scatters():
		src = cut(s, rank, src, slice)[rank]
	case b.scatters() && !b.gathers():
		dst = cut(s, rank, dst, slice)[rank]
	}
	return dst, src
}

func (b *buffers[T, B]) trial(s shape, inPlace bool) trial {
	rank := b.comm.Rank()
	dst, src := b.operands(s, inPlace)
	work := b.work(s, dst, src, inPlace)
	return trial{
		reset: func(ctx context.Context) error {
			if err := b.write(ctx, dst, func(int) T { return b.unwritten }); err != nil {
				return err
			}
			return b.write(ctx, src, func(i int) T { return b.input(rank, i) })
		},
		call: work.on(b.comm), work: work,
		wrong: func(ctx context.Context) (int64, error) {
			got, err := b.read(ctx, dst)
			if err != nil {
				return 0, err
			}
			return b.wrong(s, got, inPlace), nil
		},
	}
}

func (b *buffers[T, B]) work(s shape, dst, src B, inPlace bool) (w work) {
	c := b.comm
	// Broadcast works only in place, and sendrecv only out of place. The other form needs a copy first, as it would in a program.
	copies, copyTo := b.name == "broadcast" && !inPlace && c.Rank() == b.root, dst
	if b.name == sendRecv {
		outgoing := b.slice(b.in, 0, s.length)
		copies, copyTo = inPlace, outgoing
		w.calls = []comm.Call{comm.Send(outgoing, (c.Rank()+1)%c.Size(), 0), comm.Recv(dst, b.left(), 0)}
	} else {
		w.calls = []comm.Call{b.collectiveCall(s, dst, src).Using(b.algorithm)}
	}
	if copies {
		w.copies = append(w.copies, func(ctx context.Context) error { return b.copy(ctx, copyTo, src) })
	}
	return w
}

func (b *buffers[T, B]) collectiveCall(s shape, dst, src B) comm.Call {
	parts := func(buf B) []B { return cut(s, b.comm.Rank(), buf, b.slice) }
	switch b.name {
	case "allreduce":
		return comm.AllReduce(dst, src, b.applied)
	case "reduce":
		return comm.Reduce(dst, src, b.applied, b.root)
	case "broadcast":
		return comm.Broadcast(dst, b.root)
	case "allgather":
		return comm.AllGather(dst, src)
	case "reducescatter":
		return comm.ReduceScatter(dst, src, b.applied)
	case "alltoall":
		return comm.AllToAll(dst, src)
	case "gather":
		return comm.Gather(dst, src, b.root)
	case "scatter":
		return comm.Scatter(dst, src, b.root)
	case "scan":
		return comm.Scan(dst, src, b.applied)
	case "exscan":
		return comm.ExScan(dst, src, b.applied)
	case "gatherv":
		return comm.GatherV(parts(dst), src, b.root)
	case "scatterv":
		return comm.ScatterV(dst, parts(src), b.root)
	case "allgatherv":
		return comm.AllGatherV(parts(dst), src)
	case "alltoallv":
		return comm.AllToAllV(parts(dst), parts(src))
	case "reducescatterv":
		return comm.ReduceScatterV(dst, parts(src), b.applied)
	}
	return comm.Barrier()
}

func (b *base) left() int { return (b.comm.Rank() + b.comm.Size() - 1) % b.comm.Size() }
