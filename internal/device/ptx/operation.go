package ptx

import (
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/kernel"
)

type operation uint8

const (
	opSum operation = iota
	opProd
	opMin
	opMax
	opAvg
	opAnd
	opOr
	opXor
	opLogicalAnd
	opLogicalOr
	opLogicalXor
	opWideSum
	opWideProd
	operationLimit
)

var operations = [operationLimit]struct {
	name  string
	op    kernel.Op
	plain operation
}{
	opSum:        {"sum", kernel.Sum, opSum},
	opProd:       {"prod", kernel.Prod, opProd},
	opMin:        {"min", kernel.Min, opMin},
	opMax:        {"max", kernel.Max, opMax},
	opAvg:        {"avg", kernel.Avg, opSum},
	opAnd:        {"and", kernel.And, opAnd},
	opOr:         {"or", kernel.Or, opOr},
	opXor:        {"xor", kernel.Xor, opXor},
	opLogicalAnd: {"land", kernel.LogicalAnd, opAnd},
	opLogicalOr:  {"lor", kernel.LogicalOr, opOr},
	opLogicalXor: {"lxor", kernel.LogicalXor, opXor},
	opWideSum:    {"widesum", kernel.Sum.Wide(), opSum},
	opWideProd:   {"wideprod", kernel.Prod.Wide(), opProd},
}

// operationOf compares whole Ops, so one with a binding or any other flag matches nothing.
func operationOf(o kernel.Op) (operation, bool) {
	for op := range operationLimit {
		if operations[op].op == o {
			return op, true
		}
	}
	return 0, false
}

// plain returns the operation that combines op's elements once they are widened.
func (op operation) plain() operation { return operations[op].plain }

func (op operation) widens() bool { return op != op.plain() }

func (op operation) onBits() bool { return op >= opAnd && op <= opLogicalXor }

func (op operation) isWide() bool { return op == opWideSum || op == opWideProd }

func (op operation) compares() bool { return op == opMin || op == opMax }

func (op operation) appliesTo(t datatype.Type) bool {
	switch {
	case op.onBits():
		return isInteger(t)
	case op.isWide():
		return isHalf(t)
	case op.compares() && isComplex(t):
		return false
	}
	return t.Size() > 0
}

func isInteger(t datatype.Type) bool { return t >= datatype.Int8 && t <= datatype.Uint64 }

func isSigned(t datatype.Type) bool { return t >= datatype.Int8 && t <= datatype.Int64 }

func isHalf(t datatype.Type) bool { return t == datatype.Half || t == datatype.BHalf }

func isComplex(t datatype.Type) bool { return t == datatype.Complex64 || t == datatype.Complex128 }
