//go:build !noasm && !race

package kernel

import (
	"golang.org/x/sys/cpu"

	"github.com/tutti/tutti/datatype"
)

type vectorConverter func(dst, src *byte, vectors int, factor float64)

var avx2Combiners = [typeLimit][codeAvg]vectorCombiner{
	datatype.Int8:       {codeSum: sum8AVX2, codeProd: prod8AVX2, codeMin: minInt8AVX2, codeMax: maxInt8AVX2},
	datatype.Int16:      {codeSum: sum16AVX2, codeProd: prod16AVX2, codeMin: minInt16AVX2, codeMax: maxInt16AVX2},
	datatype.Int32:      {codeSum: sum32AVX2, codeProd: prod32AVX2, codeMin: minInt32AVX2, codeMax: maxInt32AVX2},
	datatype.Int64:      {codeSum: sum64AVX2, codeProd: prod64AVX2, codeMin: minInt64AVX2, codeMax: maxInt64AVX2},
	datatype.Uint8:      {codeSum: sum8AVX2, codeProd: prod8AVX2, codeMin: minUint8AVX2, codeMax: maxUint8AVX2},
	datatype.Uint16:     {codeSum: sum16AVX2, codeProd: prod16AVX2, codeMin: minUint16AVX2, codeMax: maxUint16AVX2},
	datatype.Uint32:     {codeSum: sum32AVX2, codeProd: prod32AVX2, codeMin: minUint32AVX2, codeMax: maxUint32AVX2},
	datatype.Uint64:     {codeSum: sum64AVX2, codeProd: prod64AVX2, codeMin: minUint64AVX2, codeMax: maxUint64AVX2},
	datatype.Half:       {codeSum: sumFloat16AVX2, codeProd: prodFloat16AVX2, codeMin: minFloat16AVX2, codeMax: maxFloat16AVX2},
	datatype.BHalf:      {codeSum: sumBFloat16AVX2, codeProd: prodBFloat16AVX2, codeMin: minBFloat16AVX2, codeMax: maxBFloat16AVX2},
	datatype.Float32:    {codeSum: sumFloat32AVX2, codeProd: prodFloat32AVX2, codeMin: minFloat32AVX2, codeMax: maxFloat32AVX2},
	datatype.Float64:    {codeSum: sumFloat64AVX2, codeProd: prodFloat64AVX2, codeMin: minFloat64AVX2, codeMax: maxFloat64AVX2},
	datatype.Complex64:  {codeSum: sumFloat32AVX2, codeProd: prodComplex64AVX2},
	datatype.Complex128: {codeSum: sumFloat64AVX2, codeProd: prodComplex128AVX2},
}

var avx2Averages = [typeLimit]struct{ widen, narrow vectorConverter }{
	datatype.Half:       {widenFloat16AVX2, narrowFloat16AVX2},
	datatype.BHalf:      {widenBFloat16AVX2, narrowBFloat16AVX2},
	datatype.Float32:    {widenFloat32AVX2, narrowFloat32AVX2},
	datatype.Float64:    {widenFloat64AVX2, narrowFloat64AVX2},
	datatype.Complex64:  {widenFloat32AVX2, narrowFloat32AVX2},
	datatype.Complex128: {widenFloat64AVX2, narrowFloat64AVX2},
}

func fastestTable() (*table, string) {
	all := portableTable()
	if !cpu.X86.HasAVX2 || !cpu.X86.HasF16C {
		return all, "portable"
	}
	all.addVectors(&avx2Combiners, andAVX2, orAVX2, xorAVX2)
	for t, bodies := range avx2Averages {
		if avg := &all[codeAvg][t]; bodies.widen != nil {
			narrowStep := vectorBytes * datatype.Type(t).Size() / avg.Size
			avg.Widen = bodies.widen.withTail(avg.Widen, avgScale, vectorBytes, narrowStep)
			avg.Narrow = bodies.narrow.withTail(avg.Narrow, avgDivisor, narrowStep, vectorBytes)
		}
	}
	one := func(int) float64 { return 1 }
	all.addWide(vectorConverter(roundFloat16AVX2).withTail(roundFloat16s, one, vectorBytes/2, vectorBytes))
	return all, "avx2"
}

// withTail is that of a vectorCombiner for Widen and Narrow, where one vector
// writes dstStep bytes and reads srcStep.
func (body vectorConverter) withTail(twin converter, factor func(ranks int) float64, dstStep, srcStep int) converter {
	return func(dst, src []byte, ranks int) {
		for len(dst) >= dstStep {
			vectors := min(len(dst)/dstStep, maxVectors)
			d, s := &dst[0], &src[0]
			dst, src = dst[vectors*dstStep:], src[vectors*srcStep:]
			body(d, s, vectors, factor(ranks))
		}
		if len(dst) > 0 {
			twin(dst, src, ranks)
		}
	}
}
