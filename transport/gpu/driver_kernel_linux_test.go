//go:build cgo

package gpu

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/kernel"
)

func TestBindingGivesTheCompilersLog(t *testing.T) {
	_, err := newDriverBench(t).Load(".version 7.0", "f")
	require.EqualError(t, err, "compiling f: cuModuleLoadDataEx: CUDA_ERROR_INVALID_PTX (218): fake ptxas: there is no .target directive")
}

func TestFakeFoldsAsTheCPUDoes(t *testing.T) {
	const vectors, stride, mostRanks = 512, 513 * 16, 8
	ops := map[string]kernel.Op{"widesum": kernel.Sum.Wide(), "wideprod": kernel.Prod.Wide()}
	for _, o := range []kernel.Op{
		kernel.Sum, kernel.Prod, kernel.Min, kernel.Max, kernel.Avg, kernel.And, kernel.Or, kernel.Xor,
		kernel.LogicalAnd, kernel.LogicalOr, kernel.LogicalXor,
	} {
		ops[o.String()] = o
	}
	b := newDriverBench(t)
	dst, kernels := b.alloc(vectors*16), 0
	for _, typ := range datatype.All() {
		data := awkwardNumbers(typ, mostRanks*stride)
		src := b.put(data)
		for name, o := range ops {
			r, err := kernel.For(o, typ)
			if err != nil || name != o.String() && typ != datatype.Half && typ != datatype.BHalf {
				continue
			}
			kernels++
			entry := "fold_" + name + "_" + typ.String()
			f := b.load(entry)
			for _, ranks := range []int{1, 2, 3, 7, mostRanks} {
				sources := make([][]byte, ranks)
				for i := range sources {
					sources[i] = data[i*stride:][:vectors*16]
				}
				require.NoError(t, b.Launch(f, 2, 256, b.stream, uint64(dst), uint64(src), stride, vectors, uint64(ranks)))
				require.Equal(t, foldLeftToRight(r, typ, sources), b.get(dst, vectors*16), "%s of %d", entry, ranks)
			}
		}
	}
	assert.Equal(t, 8*11+4*5+2*2+2*3, kernels)
}

// awkwardNumbers mixes random bits with zeros, extremes, infinities, NaNs, subnormals and numbers near one.
func awkwardNumbers(typ datatype.Type, bytes int) []byte {
	lane := typ.Size()
	if typ == datatype.Complex64 || typ == datatype.Complex128 {
		lane /= 2
	}
	tops := []uint16{0, 0, 1, 0x3c00, 0x3f80, 0x3ff0, 0x7bff, 0x7c00, 0x7f7f, 0x7f80, 0x7fef, 0x7ff0, 0x7fff}
	random, data := rand.New(rand.NewPCG(1, uint64(typ))), make([]byte, bytes)
	for at := 0; at < bytes; at += lane {
		bits := random.Uint64()
		top := uint64(tops[random.IntN(len(tops))])<<48 | bits&(1<<63)
		bits = []uint64{bits, top, top, top | (1<<48 - 1), top | bits>>10}[random.IntN(5)] >> (64 - 8*lane)
		for i := range lane {
			data[at+i] = byte(bits >> (8 * i))
		}
	}
	return data
}

func foldLeftToRight(r kernel.Reduction, typ datatype.Type, sources [][]byte) []byte {
	var total []byte
	for _, source := range sources {
		wide := make([]byte, len(source)/typ.Size()*r.Size)
		if r.Widen != nil {
			r.Widen(wide, source, len(sources))
		} else {
			copy(wide, source)
		}
		if total == nil {
			total = wide
		} else {
			r.Combine(total, total, wide)
		}
	}
	if r.Narrow == nil {
		return total
	}
	result := make([]byte, len(sources[0]))
	r.Narrow(result, total, len(sources))
	return result
}
