package bench

import (
	"context"
	"errors"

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
	ranks := c.Size()
	b := base{variant: v, comm: c, applied: cfg.applied(v.op), device: cfg.Device, length: v.shapeOf(cfg.lastSize(), ranks).length}
	if cfg.Algorithm != algo.Auto { // otherwise the calls are exactly those of a program that names no algorithm
		b.algorithm = cfg.Algorithm
	}
	// Complex inputs are x + slope*x*i, and so is the reference. A product of such numbers is not of that form, so its inputs are real.
	slope := -2.0
	if v.op == op.Prod {
		slope = 0
	}
	switch v.typ {
	case datatype.Int8:
		return typed(b, integerPattern[int8](v.op, ranks))
	case datatype.Int16:
		return typed(b, integerPattern[int16](v.op, ranks))
	case datatype.Int32:
		return typed(b, integerPattern[int32](v.op, ranks))
	case datatype.Int64:
		return typed(b, integerPattern[int64](v.op, ranks))
	case datatype.Uint8:
		return typed(b, integerPattern[uint8](v.op, ranks))
	case datatype.Uint16:
		return typed(b, integerPattern[uint16](v.op, ranks))
	case datatype.Uint32:
		return typed(b, integerPattern[uint32](v.op, ranks))
	case datatype.Uint64:
		return typed(b, integerPattern[uint64](v.op, ranks))
	case datatype.Half:
		return floating(b, func(x float64) datatype.Float16 { return datatype.NewFloat16(float32(x)) })
	case datatype.BHalf:
		return floating(b, func(x float64) datatype.BFloat16 { return datatype.NewBFloat16(float32(x)) })
	case datatype.Float32:
		return floating(b, func(x float64) float32 { return float32(x) })
	case datatype.Float64:
		return floating(b, func(x float64) float64 { return x })
	case datatype.Complex64:
		return floating(b, func(x float64) complex64 { return complex(float32(x), float32(slope*x)) })
	default:
		return floating(b, func(x float64) complex128 { return complex(x, slope*x) })
	}
}

// A base is the part of [buffers] that does not depend on the element type.
type base struct {
	variant
	comm      *comm.Comm
	applied   op.Op // op, made wide or reproducible as the config says
	algorithm algo.Algorithm
	device    Device
	length    int // of the longest buffer
}

// buffers is the [bufferSet] for elements T in buffers B.
type buffers[T datatype.Number, B comm.Buffer] struct {
	base
	pattern[T]
	store   store[T, B]
	in, out B
}

func floating[T datatype.Number](b base, from func(float64) T) (bufferSet, error) {
	return typed(b, arithmeticPattern(b.op, b.comm.Size(), from))
}

func typed[T datatype.Number](b base, p pattern[T]) (bufferSet, error) {
	if b.device != nil {
		return stored(b, p, &deviceStore[T]{device: b.device.Backend()})
	}
	return stored(b, p, sliceStore[T]{})
}

func stored[T datatype.Number, B comm.Buffer](b base, p pattern[T], s store[T, B]) (bufferSet, error) {
	in, err := s.obtain(b.length)
	if err != nil {
		return nil, err
	}
	out, err := s.obtain(b.length)
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	return &buffers[T, B]{base: b, pattern: p, store: s, in: in, out: out}, nil
}

func (b *buffers[T, B]) release() error { return b.store.release() }

// operands returns the parts of the buffers that a call uses on this rank.
func (b *buffers[T, B]) operands(s shape, inPlace bool) (dst, src B) {
	rank, slice := b.comm.Rank(), b.store.slice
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
	return trial{
		reset: func(ctx context.Context) error {
			if err := b.store.write(ctx, dst, func(int) T { return b.unwritten }); err != nil {
				return err
			}
			return b.store.write(ctx, src, func(i int) T { return b.input(rank, i) })
		},
		call: b.call(s, dst, src, inPlace),
		wrong: func(ctx context.Context) (int64, error) {
			got, err := b.store.read(ctx, dst)
			if err != nil {
				return 0, err
			}
			return b.wrong(s, got, inPlace), nil
		},
	}
}

// call returns the function that is timed.
func (b *buffers[T, B]) call(s shape, dst, src B, inPlace bool) func(context.Context) error {
	c := b.comm
	// Broadcast works only in place, and sendrecv only out of place. The other form needs a copy first, as it would in a program.
	copies, copyTo := b.name == "broadcast" && !inPlace && c.Rank() == b.root, dst
	var calls []comm.Call
	if b.name == sendRecv {
		outgoing := b.store.slice(b.in, 0, s.length)
		copies, copyTo = inPlace, outgoing
		calls = []comm.Call{comm.Send(outgoing, (c.Rank()+1)%c.Size(), 0), comm.Recv(dst, b.left(), 0)}
	} else {
		calls = []comm.Call{b.collectiveCall(s, dst, src).Using(b.algorithm)}
	}
	return func(ctx context.Context) error {
		if copies {
			if err := b.store.copy(ctx, copyTo, src); err != nil {
				return err
			}
		}
		return c.Do(ctx, calls...)
	}
}

func (b *buffers[T, B]) collectiveCall(s shape, dst, src B) comm.Call {
	parts := func(buf B) []B { return cut(s, b.comm.Rank(), buf, b.store.slice) }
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
	case barrier:
		return comm.Barrier()
	}
	return comm.Call{} // which is invalid
}

func (b *base) left() int { return (b.comm.Rank() + b.comm.Size() - 1) % b.comm.Size() }
