// Package datatype names the element types that collectives can reduce, and
// supplies the two 16-bit floating-point formats that Go lacks.
package datatype

import (
	"fmt"
	"strings"
)

// Type identifies an element type at run time. The zero Type is invalid.
type Type uint8

// The element types. Ranks exchange these values, so they never change.
const (
	Int8 Type = iota + 1
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Half  // the Type of [Float16]
	BHalf // the Type of [BFloat16]
	Float32
	Float64
	Complex64
	Complex128
)

var descriptions = [...]struct {
	name string
	size int
}{
	Int8:       {"int8", 1},
	Int16:      {"int16", 2},
	Int32:      {"int32", 4},
	Int64:      {"int64", 8},
	Uint8:      {"uint8", 1},
	Uint16:     {"uint16", 2},
	Uint32:     {"uint32", 4},
	Uint64:     {"uint64", 8},
	Half:       {"float16", 2},
	BHalf:      {"bfloat16", 2},
	Float32:    {"float32", 4},
	Float64:    {"float64", 8},
	Complex64:  {"complex64", 8},
	Complex128: {"complex128", 16},
}

// All returns every valid Type, in the order of their values.
func All() []Type {
	types := make([]Type, 0, Complex128)
	for t := Int8; t.valid(); t++ {
		types = append(types, t)
	}
	return types
}

// Parse returns the Type whose [Type.String] is name. It also accepts
// nccl-tests' names half, float and double.
func Parse(name string) (Type, error) {
	switch name {
	case "half":
		return Half, nil
	case "float":
		return Float32, nil
	case "double":
		return Float64, nil
	}
	var names []string
	for _, t := range All() {
		if t.String() == name {
			return t, nil
		}
		names = append(names, t.String())
	}
	return 0, fmt.Errorf("unknown data type %q: use one of %s, half, float, double", name, strings.Join(names, ", "))
}

// Size returns the bytes in one element, or 0 if t is invalid.
func (t Type) Size() int {
	if !t.valid() {
		return 0
	}
	return descriptions[t].size
}

// String returns the type's name, such as "int8", "float16" or "bfloat16".
func (t Type) String() string {
	if !t.valid() {
		return fmt.Sprintf("Type(%d)", uint8(t))
	}
	return descriptions[t].name
}

func (t Type) valid() bool { return t != 0 && int(t) < len(descriptions) }
