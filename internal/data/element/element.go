// Package element describes the Go types whose slices can travel: those that hold no pointer.
package element

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/tutti/tutti/datatype"
)

// A Type describes one element type. There is one for each Go type, so pointers to them can be compared.
type Type struct {
	Name   string
	Size   int
	Align  int
	Number datatype.Type // zero unless it is a number; named numbers share the Type of the number that they are
	Go     reflect.Type  // nil for a number
	// Inner is the innermost element type of an array, and otherwise the type itself.
	Inner *Type
	// UnknownFloat says that it converts itself to a float, and is in no format that can be reduced.
	UnknownFloat bool
	// Mixed says that it stands for what a layout of several types packs, and is counted in bytes.
	Mixed bool
	// Signature is a hash of the sequence of basic types and padding in it. It is the same in every process, whatever
	// the names, and for any number of repeats. For a number it is Number.
	Signature uint32
	// ID is what a message says of its type. That is Signature, except for Byte, whose messages suit any receive.
	ID uint32
	// Err says why the type cannot travel. If it is set, only Name and Size are.
	Err error

	sequence *sequence
}

// The signatures of the basic types that are not numbers.
const (
	boolSignature = uint32(datatype.Complex128) + 1 + iota
	paddingSignature
	byteID
	encodedSignature
	unknownFloatSignature // plus its size
)

// A builtin is a predeclared number.
type builtin struct {
	typ  reflect.Type
	elem *Type
}

var (
	numbers  = describeNumbers()
	builtins = [reflect.UnsafePointer + 1]builtin{
		reflect.Int: number[int](), reflect.Int8: number[int8](), reflect.Int16: number[int16](),
		reflect.Int32: number[int32](), reflect.Int64: number[int64](),
		reflect.Uint: number[uint](), reflect.Uint8: number[uint8](), reflect.Uint16: number[uint16](),
		reflect.Uint32: number[uint32](), reflect.Uint64: number[uint64](), reflect.Uintptr: number[uintptr](),
		reflect.Float32: number[float32](), reflect.Float64: number[float64](),
		reflect.Complex64: number[complex64](), reflect.Complex128: number[complex128](),
	}
	others sync.Map // from reflect.Type to *Type; it holds no more than the runtime does, which never frees a type
)

// Byte is the type that matches any other in a message.
var Byte = Number(datatype.Uint8)

// Encoded is the type of the bytes of an object's encoding.
var Encoded = (&Type{Name: "an object", Size: 1, Align: 1}).basic(encodedSignature)

func describeNumbers() (types [datatype.Complex128 + 1]*Type) {
	for _, n := range datatype.All() {
		t := &Type{Name: n.String(), Size: n.Size(), Align: n.Size(), Number: n}
		if n == datatype.Complex64 || n == datatype.Complex128 {
			t.Align /= 2
		}
		types[n] = t.basic(uint32(n))
	}
	types[datatype.Uint8].ID = byteID
	return types
}

func number[T datatype.Number]() builtin {
	return builtin{reflect.TypeFor[T](), Number(datatype.Of[T]())}
}

// Number returns the description of a valid number.
func Number(n datatype.Type) *Type { return numbers[n] }

// Of returns the description of T.
func Of[T any]() *Type { return For(reflect.TypeFor[T]()) }

// For is Of for a type known at run time.
func For(t reflect.Type) *Type {
	// A named integer may hold the bits of a float, so only the predeclared ones take this shortcut.
	kind := t.Kind()
	if b := &builtins[kind]; b.elem != nil && (kind >= reflect.Float32 || t == b.typ) {
		return b.elem
	}
	switch t {
	case reflect.TypeFor[datatype.Float16]():
		return numbers[datatype.Half]
	case reflect.TypeFor[datatype.BFloat16]():
		return numbers[datatype.BHalf]
	}
	known, ok := others.Load(t)
	if !ok {
		known, _ = others.LoadOrStore(t, describe(t))
	}
	return known.(*Type)
}

// OfBuiltinSlice takes a pointer to a slice, and returns the Type of its elements if they are common numbers, or else nil.
// It takes a fraction of the time of reflection, which would be a tenth of a short call's.
func OfBuiltinSlice(pointer any) *Type {
	var kind reflect.Kind
	switch pointer.(type) {
	case *[]float32:
		kind = reflect.Float32
	case *[]float64:
		kind = reflect.Float64
	case *[]int:
		kind = reflect.Int
	case *[]int32:
		kind = reflect.Int32
	case *[]int64:
		kind = reflect.Int64
	case *[]uint8:
		kind = reflect.Uint8
	case *[]uint32:
		kind = reflect.Uint32
	case *[]uint64:
		kind = reflect.Uint64
	}
	return builtins[kind].elem
}

// Opaque returns the description of an array of so many bytes.
func Opaque(bytes int) *Type { return For(reflect.ArrayOf(bytes, reflect.TypeFor[byte]())) }

// Uniform returns the one number that t holds, however many of it, or nil.
func (t *Type) Uniform() *Type { return numberOf(t.Signature) }

func numberOf(signature uint32) *Type {
	if signature < boolSignature {
		return numbers[signature]
	}
	return nil
}

// NameOf returns what can be told of a type from its ID.
func NameOf(id uint32) string {
	switch n := numberOf(id); {
	case id == byteID:
		return Byte.Name
	case id == encodedSignature:
		return Encoded.Name
	case id == boolSignature:
		return "bool"
	case n != nil:
		return n.Name
	}
	return "another type"
}

func (t *Type) String() string { return t.Name }

// Bytes returns the memory of s, without a copy. It must not be written unless T is free of pointers.
func Bytes[T any](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}

// Address returns where buf starts, for comparing. Buffers escape to the heap, where they do not move.
func Address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }

// Overlap reports whether two buffers share a byte.
func Overlap(a, b []byte) bool {
	return max(Address(a), Address(b)) < min(Address(a)+uintptr(len(a)), Address(b)+uintptr(len(b)))
}
