package bench

import (
	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

// A subject owns the buffers of one variant.
type subject interface {
	trial(s shape, inPlace bool) trial
	release()
}

func newSubject(c *comm.Comm, cfg Config, v variant) (subject, error) {
	ranks := c.Size()
	b := base{
		variant: v, comm: c, applied: cfg.applied(v.op), algorithm: cfg.Algorithm,
		memory: cfg.Memory, length: v.shapeOf(cfg.lastSize(), ranks).length,
	}
	slope := -2.0 // of the line on which complex numbers lie; only a product leaves it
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

type base struct {
	variant
	comm      *comm.Comm
	applied   op.Op // op, as the config varies it
	algorithm algo.Algorithm
	memory    Memory
	length    int // of the longest buffer
}

type buffers[T datatype.Number] struct {
	base
	pattern[T]
	in, out               []T
	releaseIn, releaseOut func()
}

func floating[T datatype.Number](b base, from func(float64) T) (subject, error) {
	return typed(b, arithmeticPattern(b.op, b.comm.Size(), from))
}

func typed[T datatype.Number](b base, p pattern[T]) (subject, error) {
	in, releaseIn, err := obtain[T](b.comm, b.memory, b.length)
	if err != nil {
		return nil, err
	}
	out, releaseOut, err := obtain[T](b.comm, b.memory, b.length)
	if err != nil {
		releaseIn()
		return nil, err
	}
	return &buffers[T]{base: b, pattern: p, in: in, out: out, releaseIn: releaseIn, releaseOut: releaseOut}, nil
}

func (b *buffers[T]) release() {
	b.releaseIn()
	b.releaseOut()
}

// operands returns the parts of the buffers that a call uses on this rank.
func (b *buffers[T]) operands(s shape, inPlace bool) (dst, src []T) {
	rank := b.comm.Rank()
	dst, src = b.out[:s.length], b.in[:s.length]
	if inPlace {
		src = dst
	}
	switch {
	case b.gathers() && !b.scatters():
		src = cut(s, rank, src)[rank]
	case b.scatters() && !b.gathers():
		dst = cut(s, rank, dst)[rank]
	}
	return dst, src
}

func (b *buffers[T]) trial(s shape, inPlace bool) trial {
	rank := b.comm.Rank()
	dst, src := b.operands(s, inPlace)
	return trial{
		reset: func() {
			fill(dst, func(int) T { return b.unwritten })
			fill(src, func(i int) T { return b.input(rank, i) })
		},
		call:  b.call(s, dst, src, inPlace),
		wrong: func() int64 { return b.wrong(s, dst, inPlace) },
	}
}
