//go:build !noasm && !race

package kernel

import (
	"golang.org/x/sys/cpu"

	"github.com/tutti/tutti/datatype"
)

const (
	vectorBytes = 32
	// maxVectors bounds one call into assembly, which cannot be preempted.
	maxVectors = (256 << 10) / vectorBytes
)

type (
	vectorCombiner  func(dst, a, b *byte, vectors int)
	vectorConverter func(dst, src *byte, vectors int, factor float64)
)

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
	for _, t := range datatype.All() {
		for code, body := range avx2Combiners[t] {
			if body != nil {
				all[code][t].Combine = body.withTail(all[code][t].Combine)
			}
		}
		avg := &all[codeAvg][t]
		avg.Combine = avx2Combiners[averages[t].lane][codeSum].withTail(avg.Combine)
		if bodies := avx2Averages[t]; bodies.widen != nil {
			narrowStep := vectorBytes * t.Size() / avg.Size
			avg.Widen = bodies.widen.withTail(avg.Widen, avgScale, vectorBytes, narrowStep)
			avg.Narrow = bodies.narrow.withTail(avg.Narrow, avgDivisor, narrowStep, vectorBytes)
		}
	}
	all.addBitwise(
		vectorCombiner(andAVX2).withTail(andBytes),
		vectorCombiner(orAVX2).withTail(orBytes),
		vectorCombiner(xorAVX2).withTail(xorBytes),
	)
	one := func(int) float64 { return 1 }
	all.addWide(vectorConverter(roundFloat16AVX2).withTail(roundFloat16s, one, vectorBytes/2, vectorBytes))
	return all, "avx2"
}

// withTail runs body over whole vectors and its portable twin over the rest.
// It reslices first, so that a short operand panics instead of being overrun.
func (body vectorCombiner) withTail(twin Func) Func {
	return func(dst, a, b []byte) {
		for len(dst) >= vectorBytes {
			vectors := min(len(dst)/vectorBytes, maxVectors)
			d, x, y, n := &dst[0], &a[0], &b[0], vectors*vectorBytes
			dst, a, b = dst[n:], a[n:], b[n:]
			body(d, x, y, vectors)
		}
		if len(dst) > 0 {
			twin(dst, a, b)
		}
	}
}

// withTail does the same for Widen and Narrow, where one vector writes dstStep
// bytes and reads srcStep.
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
