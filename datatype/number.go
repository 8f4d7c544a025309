package datatype

import (
	"math/bits"
	"reflect"

	"github.com/tutti/tutti/internal/base/floatformat"
)

// Number is the set of Go types that can be reduced.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64 | ~complex64 | ~complex128 |
		Float16 | BFloat16
}

// wordStep leads from a 32-bit integer Type to the one as wide as a machine word.
const wordStep = bits.UintSize / 64

var typeOfKind = [...]Type{
	reflect.Int:        Int32 + wordStep,
	reflect.Int8:       Int8,
	reflect.Int16:      Int16,
	reflect.Int32:      Int32,
	reflect.Int64:      Int64,
	reflect.Uint:       Uint32 + wordStep,
	reflect.Uint8:      Uint8,
	reflect.Uint16:     Uint16,
	reflect.Uint32:     Uint32,
	reflect.Uint64:     Uint64,
	reflect.Uintptr:    Uint32 + wordStep,
	reflect.Float32:    Float32,
	reflect.Float64:    Float64,
	reflect.Complex64:  Complex64,
	reflect.Complex128: Complex128,
}

// Of returns the Type of T. A named type has the Type of its underlying type;
// int, uint and uintptr have the fixed-width Type of their size.
//
// The exception is an integer whose method Float32, Float64, ToFloat32 or
// ToFloat64 shows it to hold the bits of a float. It has the Type of that float,
// or the zero Type if the format is none of those here.
func Of[T Number]() Type {
	switch any((*T)(nil)).(type) {
	case *Float16:
		return Half
	case *BFloat16:
		return BHalf
	}
	t := reflect.TypeFor[T]()
	if t.Kind() <= reflect.Uintptr && t.PkgPath() != "" {
		switch format := floatformat.Of(t); format {
		case floatformat.None:
		case floatformat.Unknown:
			return 0
		default:
			return Type(format)
		}
	}
	return typeOfKind[t.Kind()]
}
