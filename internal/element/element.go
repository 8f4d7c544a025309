// Package element describes the Go types whose slices can travel: those that hold no pointer.
package element

import (
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"sync"

	"github.com/tutti/tutti/datatype"
)

// A Type describes one element type. Each is made once, so pointers to them can be compared.
type Type struct {
	Name   string
	Size   int
	Align  int
	Number datatype.Type // zero unless it is a number; named numbers share the Type of their underlying type
	Go     reflect.Type  // nil for a number
	// ID is the same in every process for types with the same fields at the same offsets, whatever their names.
	// For a number it is Number.
	ID uint32
	// Err says why the type cannot travel. If it is set, only Name and Size are.
	Err error
}

// otherBit keeps the IDs of other types apart from those of numbers.
const otherBit = 1 << 31

var (
	numbers = describeNumbers()
	byKind  = [reflect.UnsafePointer + 1]*Type{
		reflect.Int: number[int](), reflect.Int8: number[int8](), reflect.Int16: number[int16](),
		reflect.Int32: number[int32](), reflect.Int64: number[int64](),
		reflect.Uint: number[uint](), reflect.Uint8: number[uint8](), reflect.Uint16: number[uint16](),
		reflect.Uint32: number[uint32](), reflect.Uint64: number[uint64](), reflect.Uintptr: number[uintptr](),
		reflect.Float32: number[float32](), reflect.Float64: number[float64](),
		reflect.Complex64: number[complex64](), reflect.Complex128: number[complex128](),
	}
	others sync.Map // from reflect.Type to *Type
)

// Byte is the type that matches any other in a message.
var Byte = number[byte]()

// Mixed is the type of a message that a layout of several types has packed. No slice but one of bytes holds such.
var Mixed = &Type{Name: "a layout of mixed types", Size: 1, Align: 1, ID: otherBit - 1}

func describeNumbers() (types [datatype.Complex128 + 1]Type) {
	for _, n := range datatype.All() {
		types[n] = Type{Name: n.String(), Size: n.Size(), Align: n.Size(), Number: n, ID: uint32(n)}
		if n == datatype.Complex64 || n == datatype.Complex128 {
			types[n].Align /= 2
		}
	}
	return types
}

func number[T datatype.Number]() *Type { return &numbers[datatype.Of[T]()] }

// Of returns the description of T.
func Of[T any]() *Type { return For(reflect.TypeFor[T]()) }

// For is Of for a type known at run time.
func For(t reflect.Type) *Type {
	if known := byKind[t.Kind()]; known != nil {
		return known
	}
	switch t {
	case reflect.TypeFor[datatype.Float16]():
		return &numbers[datatype.Half]
	case reflect.TypeFor[datatype.BFloat16]():
		return &numbers[datatype.BHalf]
	}
	known, ok := others.Load(t)
	if !ok {
		known, _ = others.LoadOrStore(t, describe(t))
	}
	return known.(*Type)
}

func describe(t reflect.Type) *Type {
	d := &Type{Name: t.String(), Size: int(t.Size())}
	shape, err := shapeOf(t, "")
	switch {
	case t.Kind() == reflect.Slice:
		d.Err = fmt.Errorf("%s cannot be sent as an element: it holds a pointer; pass a flat slice, or a slice for each rank to a V call such as AllToAllV", t)
	case err != nil:
		d.Err = fmt.Errorf("%s cannot be sent: %w; use numbers, bools, and arrays and structs of those", t, err)
	case t.Size() == 0:
		d.Err = fmt.Errorf("%s takes no memory, so there is nothing to send; use an empty slice of bytes", t)
	default:
		d.Align, d.Go, d.ID = t.Align(), t, crc32.ChecksumIEEE([]byte(shape))|otherBit
	}
	return d
}

// shapeOf spells out a type without its names. path leads to it from the element.
func shapeOf(t reflect.Type, path string) (string, error) {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return "bool", nil
	case byKind[kind] != nil || t == reflect.TypeFor[datatype.Float16]() || t == reflect.TypeFor[datatype.BFloat16]():
		return For(t).Name, nil
	case kind == reflect.Array:
		shape, err := shapeOf(t.Elem(), path+"[0]")
		return fmt.Sprintf("[%d]%s", t.Len(), shape), err
	case kind == reflect.Struct:
		shape := "{"
		for field := range t.Fields() {
			inner, err := shapeOf(field.Type, path+"."+field.Name)
			if err != nil {
				return "", err
			}
			shape += fmt.Sprintf("%d:%s,", field.Offset, inner)
		}
		return fmt.Sprintf("%s}%d", shape, t.Size()), nil
	case path == "":
		return "", errors.New("it holds a pointer")
	case path[0] == '.':
		path = path[1:]
	}
	return "", fmt.Errorf("its field %s (%s) holds a pointer", path, t)
}

// Opaque returns the description of an array of so many bytes.
func Opaque(bytes int) *Type { return For(reflect.ArrayOf(bytes, reflect.TypeFor[byte]())) }

// NameOf returns what can be told of a type from its ID.
func NameOf(id uint32) string {
	if id > 0 && int64(id) < int64(len(numbers)) {
		return numbers[id].Name
	}
	if id == Mixed.ID {
		return Mixed.Name
	}
	return "another type"
}

func (t *Type) String() string { return t.Name }
