package kernel

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

var errNoOp = errors.New("no reduction given: pass op.Sum, op.Prod, op.Min, op.Max, op.Avg or another of package op")

// For is ForElement for a number.
func For(o Op, t datatype.Type) (Reduction, error) {
	switch {
	case o == Op{}:
		return Reduction{}, errNoOp
	case t.Size() == 0:
		return Reduction{}, fmt.Errorf("%v is not an element type: use one of %v", t, datatype.All())
	}
	return ForElement(o, element.Number(t))
}

// ForElement returns the fastest Reduction that applies o to elements of type t, whose Err must be nil.
// Many goroutines may use the Reduction at once.
func ForElement(o Op, t *element.Type) (Reduction, error) {
	operand := o.Operand(t)
	r, err := forOperand(o, operand)
	r.Size *= t.Size / operand.Size
	return r, err
}

// Operand returns the type that o combines in elements of type t. The built-in reductions go into arrays.
func (o Op) Operand(t *element.Type) *element.Type {
	if o.code == codeUser || o.code == codeCyclic {
		return t
	}
	return t.Inner
}

func forOperand(o Op, t *element.Type) (Reduction, error) {
	switch o.code {
	case 0:
		return Reduction{}, errNoOp
	case codeMinLoc, codeMaxLoc:
		return locReduction(o, t)
	case codeReplace, codeNoOp:
		return Reduction{}, fmt.Errorf("%s is only for the Accumulate and GetAccumulate of a window: pass op.Sum or another reduction", o.name())
	case codePreMulSum:
		return preMulReduction(o, t)
	case codeUser, codeCyclic:
		return customReduction(o, t)
	}
	if isBool(t) && o.onBits() {
		// A bool is already one byte of 0 or 1.
		return Reduction{Combine: selected[o.code][datatype.Uint8].Combine, Size: 1}, nil
	}
	if r := selected[o.row(t.Number)][t.Number]; r.Combine != nil {
		return r, nil
	}
	return Reduction{}, fmt.Errorf("%s has no %s%s", t.Name, o.name(), advice(o, t))
}

// advice ends the sentence that says that t has no o.
func advice(o Op, t *element.Type) string {
	switch {
	case isBool(t):
		return ": use op.And, op.Or or op.Xor, or reduce integers"
	case t.UnknownFloat:
		return ", as it converts itself to a float of an unknown format: convert the data to float32, or use op.Func"
	case t.Number == 0:
		return ", as it is not a number: use op.Func to say how two of them combine"
	case o.onBits():
		return ", which is for integers and bools: convert to one of those, or use op.Min, op.Max or op.Func"
	}
	return ", as complex numbers have no order: use op.Sum, op.Prod or op.Avg, or reduce real numbers"
}

func isBool(t *element.Type) bool { return t.Go != nil && t.Go.Kind() == reflect.Bool }

func isInteger(t datatype.Type) bool { return t >= datatype.Int8 && t <= datatype.Uint64 }

func isHalf(t datatype.Type) bool { return t == datatype.Half || t == datatype.BHalf }
