package bench

import (
	"context"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

// A subject owns the buffers of one variant.
type subject interface {
	// trial sets up a call with count elements in a block.
	trial(count int, inPlace bool) trial
}

type trial struct {
	reset func() // writes the input, and spoils the output
	call  func(context.Context) error
	wrong func() int64 // counts the elements of the output that are not as they should be
}

func newSubject(c *comm.Comm, cfg Config, v variant) subject {
	b := base{comm: c, variant: v, algorithm: cfg.Algorithm}
	for size := range cfg.sizes() {
		b.length = int(size) / v.typ.Size()
	}
	slope := -2.0 // of the line on which complex numbers lie; only a product leaves it
	if v.op == op.Prod {
		slope = 0
	}
	switch v.typ {
	case datatype.Int8:
		return typed(b, whole[int8])
	case datatype.Int16:
		return typed(b, whole[int16])
	case datatype.Int32:
		return typed(b, whole[int32])
	case datatype.Int64:
		return typed(b, whole[int64])
	case datatype.Uint8:
		return typed(b, whole[uint8])
	case datatype.Uint16:
		return typed(b, whole[uint16])
	case datatype.Uint32:
		return typed(b, whole[uint32])
	case datatype.Uint64:
		return typed(b, whole[uint64])
	case datatype.Half:
		return typed(b, func(x float64) datatype.Float16 { return datatype.NewFloat16(float32(x)) })
	case datatype.BHalf:
		return typed(b, func(x float64) datatype.BFloat16 { return datatype.NewBFloat16(float32(x)) })
	case datatype.Float32:
		return typed(b, func(x float64) float32 { return float32(x) })
	case datatype.Float64:
		return typed(b, func(x float64) float64 { return x })
	case datatype.Complex64:
		return typed(b, func(x float64) complex64 { return complex(float32(x), float32(slope*x)) })
	default:
		return typed(b, func(x float64) complex128 { return complex(x, slope*x) })
	}
}

func whole[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](x float64) T {
	return T(int64(x))
}

type base struct {
	variant
	comm      *comm.Comm
	algorithm algo.Algorithm
	length    int // of the longest buffer
}

type buffers[T datatype.Number] struct {
	base
	from    func(float64) T
	in, out []T
}

func typed[T datatype.Number](b base, from func(float64) T) subject {
	return &buffers[T]{base: b, from: from, in: make([]T, b.length), out: make([]T, b.length)}
}

func (b *buffers[T]) trial(count int, inPlace bool) trial {
	rank, ranks := b.comm.Rank(), b.comm.Size()
	long := count * b.blocks(ranks)
	dst, src := b.out[:long], b.in[:long]
	if inPlace {
		src = dst
	}
	switch b.name {
	case allGather:
		src = src[rank*count:][:count]
	case reduceScatter:
		dst = dst[rank*count:][:count]
	}
	return trial{
		reset: func() {
			b.fill(dst, func(int) float64 { return unwritten })
			b.fill(src, func(i int) float64 { return input(b.op, rank, ranks, i) })
		},
		call:  b.call(dst, src, inPlace),
		wrong: func() int64 { return b.wrong(dst, count) },
	}
}

func (b *buffers[T]) call(dst, src []T, inPlace bool) func(context.Context) error {
	c := b.comm
	// Broadcast and a ring of sends have only one form each. A copy makes the other, as it would in a program.
	var copyTo []T
	var calls []comm.Call
	switch b.name {
	case allReduce:
		calls = append(calls, comm.AllReduce(dst, src, b.op))
	case reduce:
		calls = append(calls, comm.Reduce(dst, src, b.op, b.root))
	case broadcast:
		if !inPlace && c.Rank() == b.root {
			copyTo = dst
		}
		calls = append(calls, comm.Broadcast(dst, b.root))
	case allGather:
		calls = append(calls, comm.AllGather(dst, src))
	case reduceScatter:
		calls = append(calls, comm.ReduceScatter(dst, src, b.op))
	case allToAll:
		calls = append(calls, comm.AllToAll(dst, src))
	case barrier:
		calls = append(calls, comm.Barrier())
	case sendRecv:
		outgoing := b.in[:len(src)]
		if inPlace {
			copyTo = outgoing
		}
		calls = append(calls, comm.Send(outgoing, (c.Rank()+1)%c.Size(), 0), comm.Recv(dst, b.left(), 0))
	}
	if b.name != sendRecv {
		calls[0] = calls[0].Using(b.algorithm)
	}
	return func(ctx context.Context) error {
		copy(copyTo, src)
		return c.Do(ctx, calls...)
	}
}

func (b *base) left() int { return (b.comm.Rank() + b.comm.Size() - 1) % b.comm.Size() }

func (b *buffers[T]) wrong(dst []T, count int) (wrong int64) {
	rank, ranks := b.comm.Rank(), b.comm.Size()
	if b.name == reduce && rank != b.root {
		return 0
	}
	skip := 0 // elements of the inputs before those that come here
	if b.name == reduceScatter || b.name == allToAll {
		skip = rank * count
	}
	want := make([]T, min(count, period))
	for block := 0; block*count < len(dst); block++ {
		source := block
		switch b.name {
		case broadcast:
			source = b.root
		case sendRecv:
			source = b.left()
		}
		b.fill(want, func(i int) float64 {
			if b.reduces {
				return reduced(b.op, ranks, skip+i)
			}
			return input(b.op, source, ranks, skip+i)
		})
		for i, got := range dst[block*count:][:count] {
			if got != want[i%period] {
				wrong++
			}
		}
	}
	return wrong
}

// fill sets buf to values that repeat every period.
func (b *buffers[T]) fill(buf []T, value func(int) float64) {
	n := min(len(buf), period)
	for i := range n {
		buf[i] = b.from(value(i))
	}
	for n < len(buf) {
		n += copy(buf[n:], buf[:n])
	}
}
