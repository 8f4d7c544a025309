package kernel

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
)

// An Update is an operation that one rank has another apply to its memory. It is one byte, so that it can travel.
type Update uint8

// The updates that the library names.
const (
	Add       Update = codeSum
	Overwrite Update = codeReplace
	Keep      Update = codeNoOp
)

// UpdateOf returns o as an update of elements of type t.
func UpdateOf(o Op, t *element.Type) (Update, error) {
	switch _, err := Update(o.code).reduction(t); {
	case err != nil && t.Inner.UnknownFloat:
		return 0, fmt.Errorf("a window cannot apply %s to %s, whose floats have an unknown format: pass op.Replace or op.NoOp, or use float32", o.name(), t)
	case err != nil:
		return 0, fmt.Errorf("a window cannot apply %s to %s: pass op.Replace, op.NoOp, "+
			"or a built-in reduction of that type other than Avg and PreMulSum", o.name(), t)
	}
	return Update(o.code), nil
}

func (u Update) reduction(t *element.Type) (Reduction, error) {
	switch {
	case u == Overwrite || u == Keep:
		return Reduction{}, nil
	case u > Keep || u == codeAvg:
		return Reduction{}, fmt.Errorf("there is no update %d", u)
	}
	return ForElement(Op{code: uint8(u)}, t)
}

// Apply sets target[i] = target[i] u operand[i]. Keep takes no operand.
func (u Update) Apply(t *element.Type, target, operand []byte) error {
	switch r, err := u.reduction(t); {
	case err != nil || u == Keep:
		return err
	case u == Overwrite:
		copy(target, operand)
	default:
		r.Apply(target, target, operand, t.Size)
	}
	return nil
}
