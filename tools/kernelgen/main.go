// Command kernelgen writes package kernel's AVX2 assembly and its Go declarations.
// Run it with go generate ./internal/data/kernel.
//
// Each kernel is a row of a table. The row says what happens to one vector;
// the loop around that is written once.
package main

import (
	"fmt"
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	vectorBytes = 32
	unroll      = 4
)

// A combiner emits its constants, then returns what emits one vector of a op b.
type combiner func() func(a, b operand.Mem) vector

// A converter emits its constants, then returns what emits one vector of Widen
// or Narrow. factor is the address of a float64.
type converter func(factor operand.Op) func(dst, src operand.Mem)

var combiners = []struct {
	name, scalar string
	emit         combiner
}{
	{"sum8", "a[i] + b[i]", direct(build.VPADDB)},
	{"sum16", "a[i] + b[i]", direct(build.VPADDW)},
	{"sum32", "a[i] + b[i]", direct(build.VPADDD)},
	{"sum64", "a[i] + b[i]", direct(build.VPADDQ)},
	{"sumFloat16", halfSum, float16s(single.sum)},
	{"sumBFloat16", halfSum, bfloat16s(single.sum)},
	{"sumFloat32", "canonical(a[i] + b[i])", floats(single.sum)},
	{"sumFloat64", "canonical(a[i] + b[i])", floats(double.sum)},

	{"prod8", "a[i] * b[i]", prod8},
	{"prod16", "a[i] * b[i]", direct(build.VPMULLW)},
	{"prod32", "a[i] * b[i]", direct(build.VPMULLD)},
	{"prod64", "a[i] * b[i]", prod64},
	{"prodFloat16", halfProd, float16s(single.prod)},
	{"prodBFloat16", halfProd, bfloat16s(single.prod)},
	{"prodFloat32", "canonical(a[i] * b[i])", floats(single.prod)},
	{"prodFloat64", "canonical(a[i] * b[i])", floats(double.prod)},
	{"prodComplex64", "canonical(a[i] * b[i]) // in float64, unfused", prodComplex64},
	{"prodComplex128", "canonical(a[i] * b[i]) // unfused", floats(complexProduct)},

	{"minInt8", "min(a[i], b[i])", direct(build.VPMINSB)},
	{"minInt16", "min(a[i], b[i])", direct(build.VPMINSW)},
	{"minInt32", "min(a[i], b[i])", direct(build.VPMINSD)},
	{"minInt64", "min(a[i], b[i])", select64(signedGreater, lesser)},
	{"minUint8", "min(a[i], b[i])", direct(build.VPMINUB)},
	{"minUint16", "min(a[i], b[i])", direct(build.VPMINUW)},
	{"minUint32", "min(a[i], b[i])", direct(build.VPMINUD)},
	{"minUint64", "min(a[i], b[i])", select64(unsignedGreater, lesser)},
	{"minFloat16", halfMin, float16s(single.min)},
	{"minBFloat16", halfMin, bfloat16s(single.min)},
	{"minFloat32", "canonical(min(a[i], b[i]))", floats(single.min)},
	{"minFloat64", "canonical(min(a[i], b[i]))", floats(double.min)},

	{"maxInt8", "max(a[i], b[i])", direct(build.VPMAXSB)},
	{"maxInt16", "max(a[i], b[i])", direct(build.VPMAXSW)},
	{"maxInt32", "max(a[i], b[i])", direct(build.VPMAXSD)},
	{"maxInt64", "max(a[i], b[i])", select64(signedGreater, greater)},
	{"maxUint8", "max(a[i], b[i])", direct(build.VPMAXUB)},
	{"maxUint16", "max(a[i], b[i])", direct(build.VPMAXUW)},
	{"maxUint32", "max(a[i], b[i])", direct(build.VPMAXUD)},
	{"maxUint64", "max(a[i], b[i])", select64(unsignedGreater, greater)},
	{"maxFloat16", halfMax, float16s(single.max)},
	{"maxBFloat16", halfMax, bfloat16s(single.max)},
	{"maxFloat32", "canonical(max(a[i], b[i]))", floats(single.max)},
	{"maxFloat64", "canonical(max(a[i], b[i]))", floats(double.max)},

	{"and", "a[i] & b[i]", direct(ternary(build.VPAND))},
	{"or", "a[i] | b[i]", direct(ternary(build.VPOR))},
	{"xor", "a[i] ^ b[i]", direct(ternary(build.VPXOR))},
}

const (
	halfSum  = "round(canonical(a[i].Float32() + b[i].Float32()))"
	halfProd = "round(canonical(a[i].Float32() * b[i].Float32()))"
	halfMin  = "round(canonical(min(a[i].Float32(), b[i].Float32())))"
	halfMax  = "round(canonical(max(a[i].Float32(), b[i].Float32())))"
)

var converters = []struct {
	name, scalar     string
	dstStep, srcStep int // bytes that one vector writes and reads
	emit             converter
}{
	{"widenFloat16", "canonical(src[i].Float32() * float32(factor))", 32, 16, widenFloat16},
	{"widenBFloat16", "canonical(src[i].Float32() * float32(factor))", 32, 16, widenBFloat16},
	{"widenFloat32", "canonical(src[i] * float32(factor))", 32, 32, single.scale(single.prod)},
	{"widenFloat64", "canonical(src[i] * factor)", 32, 32, double.scale(double.prod)},
	{"narrowFloat16", "round(canonical(src[i] / float32(factor))) // finite stays finite", 16, 32, narrowFloat16},
	{"narrowBFloat16", "round(canonical(src[i] / float32(factor)))", 16, 32, narrowBFloat16},
	{"narrowFloat32", "canonical(src[i] / float32(factor))", 32, 32, single.scale(single.quotient)},
	{"narrowFloat64", "canonical(src[i] / factor)", 32, 32, double.scale(double.quotient)},
	{"roundFloat16", "round(canonical(src[i] * float32(factor)))", 16, 32, roundFloat16},
}

func main() {
	build.ConstraintExpr("!noasm")
	for _, k := range combiners {
		declare(k.name, "func(dst, a, b *byte, vectors int)", k.scalar)
		dst, a, b := open("dst", vectorBytes), open("a", vectorBytes), open("b", vectorBytes)
		combine := k.emit()
		loop([]stream{dst, a, b}, func(i int) {
			build.VMOVDQU(combine(a.at(i), b.at(i)), dst.at(i))
		})
	}
	for _, k := range converters {
		declare(k.name, "func(dst, src *byte, vectors int, factor float64)", k.scalar)
		dst, src := open("dst", k.dstStep), open("src", k.srcStep)
		convert := k.emit(address("factor"))
		loop([]stream{dst, src}, func(i int) { convert(dst.at(i), src.at(i)) })
	}
	build.Generate()
}

func declare(name, signature, scalar string) {
	name += "AVX2"
	build.TEXT(name, build.NOSPLIT, signature)
	build.Pragma("noescape")
	build.Doc(name+" does this over whole vectors:", "", "\tfor i := range dst {", "\t\tdst[i] = "+scalar, "\t}")
}

func address(param string) operand.Mem {
	resolved, err := build.Param(param).Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return resolved.Addr
}

// A stream is a pointer argument that advances by step bytes a vector.
type stream struct {
	pointer reg.Register
	step    int
}

func open(param string, step int) stream {
	return stream{build.Load(build.Param(param), build.GP64()), step}
}

func (s stream) at(i int) operand.Mem { return operand.Mem{Base: s.pointer, Disp: i * s.step} }

// loop emits the rest of a kernel: body over every vector, unrolled while
// enough remain and then singly.
func loop(streams []stream, body func(i int)) {
	remaining := build.Load(build.Param("vectors"), build.GP64())
	for _, width := range []int{unroll, 1} {
		top, done := fmt.Sprint("by", width), fmt.Sprint("after", width)
		build.CMPQ(remaining, operand.U8(width))
		build.JB(operand.LabelRef(done))
		build.Label(top)
		for i := range width {
			body(i)
		}
		for _, s := range streams {
			build.ADDQ(operand.U32(width*s.step), s.pointer)
		}
		build.SUBQ(operand.U8(width), remaining)
		build.CMPQ(remaining, operand.U8(width))
		build.JAE(operand.LabelRef(top))
		build.Label(done)
	}
	build.VZEROUPPER()
	build.RET()
}
