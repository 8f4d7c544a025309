package ptx

import "strconv"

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

// A complexLanes is the two parts of one number.
type complexLanes struct{ Real, Imaginary lane }

var (
	integerInstructions = [...]string{
		opSum: "add", opProd: "mul.lo", opMin: "min", opMax: "max", opAnd: "and", opOr: "or", opXor: "xor",
	}
	// Without .rn, the assembler may fuse a multiplication and an addition.
	floatInstructions = [...]string{opSum: "add.rn", opProd: "mul.rn", opMin: "min", opMax: "max"}
)

func (k Kernel) plan() plan {
	p := plan{
		Name:     k.Name(),
		Signed:   isSigned(k.typ) && !k.op.onBits(),
		LaneBits: k.laneBits(),
		Widens:   k.op.widens(),
		Averages: k.op == opAvg,
		Compares: k.op.compares(),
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
	case k.op.onBits() && !k.op.widens():
		return 32 // Bitwise operations are the same at any width.
	case isComplex(k.typ):
		return 8 * k.typ.Size() / 2
	}
	return 8 * k.typ.Size()
}

// instruction returns what combines k's lanes, and the letter of the type that it takes.
func (k Kernel) instruction() (name, kind string) {
	switch op := k.op.plain(); {
	case !isInteger(k.typ):
		return floatInstructions[op], "f"
	case op.onBits():
		return integerInstructions[op], "b"
	case isSigned(k.typ):
		return integerInstructions[op], "s"
	default:
		return integerInstructions[op], "u"
	}
}

// Numbers pairs the lanes of a complex type.
func (p plan) Numbers() []complexLanes {
	var numbers []complexLanes
	for i := 0; i < len(p.Lanes); i += 2 {
		numbers = append(numbers, complexLanes{p.Lanes[i], p.Lanes[i+1]})
	}
	return numbers
}
