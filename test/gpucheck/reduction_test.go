//go:build linux

package gpucheck

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

// TestEveryTypeAndOperation compares with the CPU's kernels, bit for bit. On hardware, this is what checks our PTX.
func TestEveryTypeAndOperation(t *testing.T) {
	each(t, []setup{host.of(2), staged.of(2), ipc.of(1), ipc, nccl.of(2), nccl}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			checked := reduceAll(t, r, whole[int8]) + reduceAll(t, r, whole[int16]) + reduceAll(t, r, whole[int32]) + reduceAll(t, r, whole[int64]) +
				reduceAll(t, r, whole[uint8]) + reduceAll(t, r, whole[uint16]) + reduceAll(t, r, whole[uint32]) + reduceAll(t, r, whole[uint64]) +
				reduceAll(t, r, whole[float32]) + reduceAll(t, r, whole[float64]) +
				reduceAll(t, r, func(n int) datatype.Float16 { return datatype.NewFloat16(float32(n)) }) +
				reduceAll(t, r, func(n int) datatype.BFloat16 { return datatype.NewBFloat16(float32(n)) }) +
				reduceAll(t, r, func(n int) complex64 { return complex(float32(n), 1) }) +
				reduceAll(t, r, func(n int) complex128 { return complex(float64(n), 1) }) +
				reduceAll(t, r, func(n int) bool { return n%2 == 0 }) +
				reduceAll(t, r, func(n int) brain { return brain(datatype.NewBFloat16(float32(n)).Bits()) }) +
				reduceAll(t, r, func(n int) [3]int32 { return [3]int32{int32(n), 0, -1} })
			require.Equal(t, 9*13+5*7+2*5+6, checked)
		})
	})
}

// A brain is a bfloat16 as other libraries declare it.
type brain uint16

func (b brain) Float32() float32 { return datatype.BFloat16FromBits(uint16(b)).Float32() }

func whole[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](n int) T {
	return T(n)
}

// reduceAll tries each operation that T has, and returns how many that is.
func reduceAll[T any](t *testing.T, r rank, from func(int) T) (checked int) {
	count := pick(515, 4099)
	elem := element.Of[T]()
	room := alloc[T](t, r, 2*count+1)
	defer func() { require.NoError(t, room.Free()) }()
	dst, src := room.Slice(1, count+1), room.Slice(count+1, 2*count+1) // off any alignment but T's
	for _, o := range append(op.Arithmetic(), op.Sum.Wide(), op.Prod.Wide(), op.And, op.Or, op.Xor, op.LogicalAnd, op.LogicalOr, op.LogicalXor) {
		reduction, err := kernel.ForElement(kernel.Op(o), elem)
		if err != nil {
			continue
		}
		// NCCL rounds in an order of its own, which only small whole numbers hide. A bool has no other bits.
		byNCCL := r.dev.Info().Path == gpu.NCCL && (o == op.Sum || o == op.Prod) && elem.Inner.Number >= datatype.Half
		tame := byNCCL && r.Size() > 2 || elem.Inner.Number == 0
		inputs := make([][]byte, r.Size())
		var own []T
		for rank := range inputs {
			data := operands(rand.New(rand.NewPCG(uint64(rank), uint64(checked))), count, from, tame)
			inputs[rank] = element.Bytes(data)
			if rank == r.Rank() {
				own = data
			}
		}
		require.NoError(t, src.Upload(r.ctx, own))
		require.NoError(t, r.Do(r.ctx, comm.AllReduce(dst, src, o)), "%s of %s", o, elem)
		got := element.Bytes(download(t, r, dst))
		if byNCCL && elem.Inner.Number < datatype.Complex64 {
			oneNaN, _ := kernel.ForElement(kernel.Max, elem)
			oneNaN.Combine(got, got, got)
		}
		requireSame(t, fold(reduction, inputs, count), got, "the bytes of ", o, " of ", elem)
		checked++
	}
	return checked
}

// operands mixes small numbers with random bits, and the patterns that are zeros, extremes, subnormals, infinities and NaNs.
func operands[T any](random *rand.Rand, count int, from func(int) T, tame bool) []T {
	data := make([]T, count)
	for i := range data {
		data[i] = from(1 + random.IntN(4))
		bytes := element.Bytes(data[i : i+1])
		switch kind := random.IntN(4); {
		case tame || kind == 0:
		case kind == 1:
			for j := range bytes {
				bytes[j] = byte(random.Uint32())
			}
		default:
			pick := func(choices ...byte) byte { return choices[random.IntN(len(choices))] }
			copy(bytes, slices.Repeat([]byte{pick(0, 0, 0xff)}, len(bytes)))
			bytes[0] |= pick(0, 0, 1)
			if last := len(bytes) - 1; last > 0 {
				bytes[last-1], bytes[last] = pick(bytes[last-1], 0x80, 0xf0), pick(0, 0x80, 0x7f, 0xff, 0x7c, 0xfc)
			}
		}
	}
	return data
}

// fold combines the inputs in rank order.
func fold(r kernel.Reduction, inputs [][]byte, count int) []byte {
	convert := func(f func(dst, src []byte, ranks int), src []byte, bytes int) []byte {
		dst := make([]byte, bytes)
		copy(dst, src)
		if f != nil {
			f(dst, src, len(inputs))
		}
		return dst
	}
	total := convert(r.Widen, inputs[0], count*r.Size)
	for _, input := range inputs[1:] {
		r.Combine(total, total, convert(r.Widen, input, count*r.Size))
	}
	return convert(r.Narrow, total, len(inputs[0]))
}
