package ptx

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
)

// The interpreter_*_test.go files run PTX without a GPU. They know the ISA, and nothing of the templates.
// This one gives the meaning of the instructions that only compute. Forms that leave the assembler a choice,
// such as add.f32 without a rounding mode, are left out, so that using one is an error.

const predicate = 1 // the width of a .pred register

// arguments are an instruction's sources, zero-extended.
type arguments struct{ a, b, c, d uint64 }

type meaning struct {
	widths  []int                  // of the destination, then of each source
	compute func(arguments) uint64 // its result is cut to the destination's width
}

type instructionSet map[string]meaning

var isa = func() instructionSet {
	set := instructionSet{}
	for _, n := range []int{32, 64} {
		set.addBitwise(n)
		set.addIntegers(integerType{n, false})
		set.addIntegers(integerType{n, true})
		set.addFloats(n)
	}
	set.addConversions()
	return set
}()

func (set instructionSet) add(opcode string, compute func(arguments) uint64, widths ...int) {
	set[opcode] = meaning{widths, compute}
}

func ones(n int) uint64 { return math.MaxUint64 >> (64 - n) }

func signExtend(x uint64, n int) int64 { return int64(x<<(64-n)) >> (64 - n) }

func choose(first bool, a, b uint64) uint64 {
	if first {
		return a
	}
	return b
}

func truth(b bool) uint64 { return choose(b, 1, 0) }

func identity(x arguments) uint64 { return x.a }

func (set instructionSet) addBitwise(n int) {
	t := fmt.Sprint(".b", n)
	set.add("mov"+t, identity, n, n)
	set.add("and"+t, func(x arguments) uint64 { return x.a & x.b }, n, n, n)
	set.add("or"+t, func(x arguments) uint64 { return x.a | x.b }, n, n, n)
	set.add("xor"+t, func(x arguments) uint64 { return x.a ^ x.b }, n, n, n)
	set.add("shl"+t, func(x arguments) uint64 { return x.a << x.b }, n, n, 32)
	set.add("clz"+t, func(x arguments) uint64 { return uint64(n - bits.Len64(x.a)) }, 32, n)
	set.add("selp"+t, func(x arguments) uint64 { return choose(x.c == 1, x.a, x.b) }, n, n, n, predicate)
	set.add("bfi"+t, func(x arguments) uint64 {
		field := fieldMask(x.c, x.d, n)
		return x.b&^field | x.a<<x.c&field
	}, n, n, n, 32, 32)
}

func fieldMask(position, length uint64, n int) uint64 {
	if length == 0 || position+length > uint64(n) {
		panic(fault{errors.New("the bit field is not within its register")})
	}
	return ones(int(length)) << position
}

type integerType struct {
	bits   int
	signed bool
}

func (t integerType) String() string {
	if t.signed {
		return fmt.Sprint(".s", t.bits)
	}
	return fmt.Sprint(".u", t.bits)
}

func (t integerType) extend(x uint64) uint64 {
	return choose(t.signed, uint64(signExtend(x, t.bits)), x)
}

func (t integerType) less(a, b uint64) bool {
	if t.signed {
		return int64(t.extend(a)) < int64(t.extend(b))
	}
	return a < b
}

func (t integerType) divide(x arguments) uint64 {
	switch {
	case x.b == 0:
		panic(fault{errors.New("division by zero")})
	case t.signed:
		return uint64(int64(t.extend(x.a)) / int64(t.extend(x.b)))
	}
	return x.a / x.b
}

func (t integerType) shiftRight(x arguments) uint64 {
	return choose(t.signed, uint64(int64(t.extend(x.a))>>x.b), x.a>>x.b)
}

func (t integerType) extractField(x arguments) uint64 {
	return integerType{int(x.c), t.signed}.extend(x.a & fieldMask(x.b, x.c, t.bits) >> x.b)
}

func (set instructionSet) addIntegers(typ integerType) {
	t, n := typ.String(), typ.bits
	set.add("mov"+t, identity, n, n)
	set.add("add"+t, func(x arguments) uint64 { return x.a + x.b }, n, n, n)
	set.add("sub"+t, func(x arguments) uint64 { return x.a - x.b }, n, n, n)
	set.add("mul.lo"+t, func(x arguments) uint64 { return x.a * x.b }, n, n, n)
	set.add("mad.lo"+t, func(x arguments) uint64 { return x.a*x.b + x.c }, n, n, n, n)
	set.add("min"+t, func(x arguments) uint64 { return choose(typ.less(x.a, x.b), x.a, x.b) }, n, n, n)
	set.add("max"+t, func(x arguments) uint64 { return choose(typ.less(x.a, x.b), x.b, x.a) }, n, n, n)
	set.add("div"+t, typ.divide, n, n, n)
	set.add("shr"+t, typ.shiftRight, n, n, 32)
	set.add("bfe"+t, typ.extractField, n, n, 32, 32)
	if n == 32 {
		product := func(x arguments) uint64 { return typ.extend(x.a) * typ.extend(x.b) }
		set.add("mul.wide"+t, product, 64, n, n)
		set.add("mad.wide"+t, func(x arguments) uint64 { return product(x) + x.c }, 64, n, n, 64)
	}
	for name, holds := range map[string]func(a, b uint64) bool{
		"eq": func(a, b uint64) bool { return a == b },
		"ne": func(a, b uint64) bool { return a != b },
		"lt": typ.less,
		"gt": func(a, b uint64) bool { return typ.less(b, a) },
		"ge": func(a, b uint64) bool { return !typ.less(a, b) },
	} {
		set.add("setp."+name+t, func(x arguments) uint64 { return truth(holds(x.a, x.b)) }, predicate, n, n)
		set.add("setp."+name+".and"+t, func(x arguments) uint64 { return truth(holds(x.a, x.b)) & x.c }, predicate, n, n, predicate)
	}
}

// addFloats computes in float64. That has over twice float32's precision, so rounding again changes no result.
func (set instructionSet) addFloats(n int) {
	t := fmt.Sprint(".f", n)
	set.add("mov"+t, identity, n, n)
	for name, f := range map[string]func(a, b float64) float64{
		"add.rn": func(a, b float64) float64 { return a + b },
		"sub.rn": func(a, b float64) float64 { return a - b },
		"mul.rn": func(a, b float64) float64 { return a * b },
		"div.rn": func(a, b float64) float64 { return a / b },
		"min":    droppingNaN(math.Min),
		"max":    droppingNaN(math.Max),
	} {
		set.add(name+t, func(x arguments) uint64 { return floatBits(f(floatValue(x.a, n), floatValue(x.b, n)), n) }, n, n, n)
	}
	unordered := func(x arguments) bool { return math.IsNaN(floatValue(x.a, n)) || math.IsNaN(floatValue(x.b, n)) }
	set.add("setp.nan"+t, func(x arguments) uint64 { return truth(unordered(x)) }, predicate, n, n)
	set.add("setp.num"+t, func(x arguments) uint64 { return truth(!unordered(x)) }, predicate, n, n)
	set.add("testp.finite"+t, func(x arguments) uint64 { return truth(math.Abs(floatValue(x.a, n)) < math.Inf(1)) }, predicate, n)
	set.add("cvt.rn"+t+".u32", func(x arguments) uint64 { return floatBits(float64(x.a), n) }, n, 32)
}

func droppingNaN(f func(a, b float64) float64) func(a, b float64) float64 {
	return func(a, b float64) float64 {
		switch {
		case math.IsNaN(a):
			return b
		case math.IsNaN(b):
			return a
		}
		return f(a, b)
	}
}

func (set instructionSet) addConversions() {
	set.add("cvta.to.global.u64", identity, 64, 64)
	set.add("cvt.s64.s32", func(x arguments) uint64 { return uint64(signExtend(x.a, 32)) }, 64, 32)
	for _, narrow := range []int{16, 32} {
		wide := 2 * narrow
		set.add(fmt.Sprintf("cvt.u%d.u%d", wide, narrow), identity, wide, narrow)
		set.add(fmt.Sprintf("cvt.u%d.u%d", narrow, wide), identity, narrow, wide)
		set.add(fmt.Sprintf("cvt.f%d.f%d", wide, narrow),
			func(x arguments) uint64 { return floatBits(floatValue(x.a, narrow), wide) }, wide, narrow)
		set.add(fmt.Sprintf("cvt.rn.f%d.f%d", narrow, wide),
			func(x arguments) uint64 { return floatBits(floatValue(x.a, wide), narrow) }, narrow, wide)
	}
}

// floatValue reads an IEEE 754 number of n bits.
func floatValue(x uint64, n int) float64 {
	switch n {
	case 64:
		return math.Float64frombits(x)
	case 32:
		return float64(math.Float32frombits(uint32(x)))
	}
	exponent, fraction := int(x>>10&31), float64(x&1023)
	magnitude := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		magnitude = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		magnitude = math.Inf(1)
	case exponent == 31:
		magnitude = math.NaN()
	}
	return math.Copysign(magnitude, float64(signExtend(x, 16)))
}

// floatBits rounds f to n bits, ties to even. A NaN has every bit but the sign, as a GPU's do.
func floatBits(f float64, n int) uint64 {
	switch {
	case math.IsNaN(f):
		return ones(n - 1)
	case n == 64:
		return math.Float64bits(f)
	case n == 32:
		return uint64(math.Float32bits(float32(f)))
	}
	magnitude := min(math.Abs(f), 0x1p16) // which is encoded as infinity
	exponent := math.Ilogb(max(magnitude, 0x1p-14))
	units := uint64(math.RoundToEven(math.Ldexp(magnitude, 10-exponent)))
	return truth(math.Signbit(f))<<15 | (uint64(exponent+14)<<10 + units)
}
