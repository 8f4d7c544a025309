package ptx

import (
	"slices"
	"strconv"

	"github.com/tutti/tutti/internal/data/kernel"
)

const vectorBits = 8 * Vector

// A plan is what the templates know of a Kernel. A vector is loaded as words, and cut into lanes of a register each.
type plan struct {
	Name        string
	Instruction string // combines two lanes
	Type        string // of a lane's register, such as "s32" or "f64"
	Signed      bool

	WordBits, LaneBits, RegisterBits int
	Lanes                            []lane

	Widens, Averages, Compares bool
}

// A lane is a number, or one part of a complex number.
type lane struct{ Index, Word, Offset int }

// String lets a template name the lane's registers, as in %a{{.}}.
func (l lane) String() string { return strconv.Itoa(l.Index) }

var (
	integerInstructions = map[kernel.Op]string{
		kernel.Sum: "add", kernel.Prod: "mul.lo", kernel.Min: "min", kernel.Max: "max", kernel.And: "and", kernel.Or: "or", kernel.Xor: "xor",
	}
	// Without .rn, the assembler may fuse a multiplication and an addition.
	floatInstructions = map[kernel.Op]string{kernel.Sum: "add.rn", kernel.Prod: "mul.rn", kernel.Min: "min", kernel.Max: "max"}
)

func (k Kernel) plan() plan {
	p := plan{
		Name:     k.Name(),
		Signed:   isSigned(k.typ) && !k.onBits(),
		LaneBits: k.laneBits(),
		Widens:   k.widens(),
		Averages: k.op == kernel.Avg,
		Compares: k.compares(),
	}
	p.WordBits = max(p.LaneBits, 32)
	p.RegisterBits = p.WordBits
	if p.Averages && isInteger(k.typ) && p.LaneBits == 32 {
		p.RegisterBits = 64 // A total over 65536 ranks needs 16 more bits.
	}
	instruction, kind := k.instruction()
	p.Type = kind + strconv.Itoa(p.RegisterBits)
	p.Instruction = instruction + "." + p.Type
	for bit := 0; bit < vectorBits; bit += p.LaneBits {
		p.Lanes = append(p.Lanes, lane{Index: len(p.Lanes), Word: bit / p.WordBits, Offset: bit % p.WordBits})
	}
	return p
}

func (k Kernel) laneBits() int {
	switch {
	case k.onBits() && !k.widens():
		return 32 // Bitwise operations are the same at any width.
	case isComplex(k.typ):
		return 8 * k.typ.Size() / 2
	}
	return 8 * k.typ.Size()
}

// instruction returns what combines k's lanes, and the letter of the type that it takes.
func (k Kernel) instruction() (name, kind string) {
	switch op := k.plain(); {
	case !isInteger(k.typ):
		return floatInstructions[op], "f"
	case k.onBits():
		return integerInstructions[op], "b"
	case isSigned(k.typ):
		return integerInstructions[op], "s"
	default:
		return integerInstructions[op], "u"
	}
}

// Numbers pairs the lanes of a complex type: the real part, and the imaginary one.
func (p plan) Numbers() [][]lane { return slices.Collect(slices.Chunk(p.Lanes, 2)) }
