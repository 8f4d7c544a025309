package ptx

import (
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/kernel"
)

// operations has the Ops for which there are kernels. Its keys are whole Ops, so one with a binding or any other flag is not there.
var operations = map[kernel.Op]struct {
	name  string
	plain kernel.Op // combines the elements once they are widened
}{
	kernel.Sum:         {"sum", kernel.Sum},
	kernel.Prod:        {"prod", kernel.Prod},
	kernel.Min:         {"min", kernel.Min},
	kernel.Max:         {"max", kernel.Max},
	kernel.Avg:         {"avg", kernel.Sum},
	kernel.And:         {"and", kernel.And},
	kernel.Or:          {"or", kernel.Or},
	kernel.Xor:         {"xor", kernel.Xor},
	kernel.LogicalAnd:  {"land", kernel.And},
	kernel.LogicalOr:   {"lor", kernel.Or},
	kernel.LogicalXor:  {"lxor", kernel.Xor},
	kernel.Sum.Wide():  {"widesum", kernel.Sum},
	kernel.Prod.Wide(): {"wideprod", kernel.Prod},
}

func (k Kernel) plain() kernel.Op { return operations[k.op].plain }

func (k Kernel) widens() bool { return k.op != k.plain() }

func (k Kernel) onBits() bool {
	return k.plain() == kernel.And || k.plain() == kernel.Or || k.plain() == kernel.Xor
}

func (k Kernel) isWide() bool { return k.op == kernel.Sum.Wide() || k.op == kernel.Prod.Wide() }

func (k Kernel) compares() bool { return k.op == kernel.Min || k.op == kernel.Max }

func (k Kernel) valid() bool {
	switch {
	case k.onBits():
		return isInteger(k.typ)
	case k.isWide():
		return isHalf(k.typ)
	case k.compares() && isComplex(k.typ):
		return false
	}
	return k.typ.Size() > 0
}

func isInteger(t datatype.Type) bool { return t >= datatype.Int8 && t <= datatype.Uint64 }

func isSigned(t datatype.Type) bool { return t >= datatype.Int8 && t <= datatype.Int64 }

func isHalf(t datatype.Type) bool { return t == datatype.Half || t == datatype.BHalf }

func isComplex(t datatype.Type) bool { return t == datatype.Complex64 || t == datatype.Complex128 }
