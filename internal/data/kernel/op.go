package kernel

import (
	"strings"

	"github.com/tutti/tutti/internal/data/element"
)

// Op is a reduction. The zero Op means none.
type Op struct {
	code  uint8
	flags flags
	bound *binding // nil for the built-ins, which need no argument
}

// The codes index the tables of kernels.
const (
	codeSum = iota + 1
	codeProd
	codeMin
	codeMax
	codeAvg
	codeAnd
	codeOr
	codeXor
	codeLogicalAnd
	codeLogicalOr
	codeLogicalXor
	codeMinLoc
	codeMaxLoc
	codeReplace
	codeNoOp
	codePreMulSum
	codeUser
	codeCyclic
	codeWideSum // No Op has this code or the next: they are the rows that flagWide leads to.
	codeWideProd
	codeLimit
)

// A flag is set only where it can have an effect, so that Ops that act alike are equal and print alike.
type flags uint8

const (
	flagCommutative flags = 1 << iota
	flagWide
	flagReproducible
	flagUser
)

// flagNames follows the order of the bits.
var flagNames = [...]string{"commutative", "wide", "reproducible"}

// A binding is what a constructor was given. It ties its Op to one element type.
type binding struct {
	typ *element.Type
	// They are made once, so that using the Op allocates nothing. Only a PreMulSum has a wide one.
	plain, wide Reduction
	err         error // a bad argument, reported when the Op is used
}

// The built-in reductions. Package op documents their semantics.
var (
	Sum        = Op{code: codeSum}
	Prod       = Op{code: codeProd}
	Min        = Op{code: codeMin}
	Max        = Op{code: codeMax}
	Avg        = Op{code: codeAvg}
	And        = Op{code: codeAnd}
	Or         = Op{code: codeOr}
	Xor        = Op{code: codeXor}
	LogicalAnd = Op{code: codeLogicalAnd}
	LogicalOr  = Op{code: codeLogicalOr}
	LogicalXor = Op{code: codeLogicalXor}
	MinLoc     = Op{code: codeMinLoc}
	MaxLoc     = Op{code: codeMaxLoc}
	Replace    = Op{code: codeReplace}
	NoOp       = Op{code: codeNoOp}
)

var names = [...]string{
	"none", "sum", "prod", "min", "max", "avg", "and", "or", "xor", "land", "lor", "lxor", "minloc", "maxloc",
	"replace", "noop", "premulsum", "func", "cyclic",
}

// Cyclic returns the Op with which a reduction over a cyclic array applies combine to its partial results, of type t.
// It commutes, is reproducible and counts as the user's if like does.
func Cyclic(t *element.Type, combine Func, like Op) Op {
	return Op{codeCyclic, like.flags &^ flagWide, &binding{typ: t, plain: Reduction{Combine: combine, Size: t.Size}}}
}

// IsBound reports whether o holds a value from its constructor, such as a function or a scalar.
func (o Op) IsBound() bool { return o.bound != nil }

// Unbound returns o without its function or scalar. It prints and orders as o does, so a cache can keep it, but it combines nothing.
func (o Op) Unbound() Op { return Op{code: o.code, flags: o.flags} }

// Commutative returns o marked as safe to apply in any order. Only a user function needs that.
func (o Op) Commutative() Op { return o.with(flagCommutative, o.IsUser()) }

// Wide returns o accumulating 16-bit floats in float32, if it is Sum, Prod or a PreMulSum.
func (o Op) Wide() Op {
	return o.with(flagWide, o.code == codeSum || o.code == codeProd || o.code == codePreMulSum)
}

// Reproducible returns o with the flag that IsReproducible reports.
func (o Op) Reproducible() Op { return o.with(flagReproducible, o != Op{}) }

func (o Op) with(flag flags, applies bool) Op {
	if applies {
		o.flags |= flag
	}
	return o
}

func (o Op) has(flag flags) bool { return o.flags&flag != 0 }

// Commutes reports whether ranks may be combined in any order.
func (o Op) Commutes() bool { return !o.IsUser() || o.has(flagCommutative) }

// IsReproducible reports whether ranks must be combined in one fixed tree.
func (o Op) IsReproducible() bool { return o.has(flagReproducible) }

// IsUser reports whether o's Combine runs the user's code, which may panic.
func (o Op) IsUser() bool { return o.has(flagUser) }

// IsAvg reports whether o is Avg, with any flags.
func (o Op) IsAvg() bool { return o.code == codeAvg }

// String returns o's name and flags, as in "sum (wide, reproducible)". Ranks
// compare it, so it leaves out what may differ between them: scalars and addresses.
func (o Op) String() string {
	var set []string
	for bit, name := range flagNames {
		if o.has(1 << bit) {
			set = append(set, name)
		}
	}
	if set == nil {
		return o.name()
	}
	return o.name() + " (" + strings.Join(set, ", ") + ")"
}

func (o Op) name() string { return names[o.code] }
