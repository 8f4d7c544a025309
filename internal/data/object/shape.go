package object

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"hash/fnv"
	"reflect"
	"sync"
)

// shapeDepth is how far a shape looks into a type, which may hold itself.
const shapeDepth = 100

// shapes holds the result of Shape for each type.
var shapes sync.Map

// Shape returns a hash of the kinds and field names that gob sends of a type. The names of types do not count, nor do pointers.
// Gob itself would quietly drop the fields that only one end has.
func Shape(t reflect.Type) uint32 {
	shape, ok := shapes.Load(t)
	if !ok {
		shape = shaper{}.of(t, 0)
		shapes.Store(t, shape)
	}
	return shape.(uint32)
}

// A shaper remembers the types within one, since there may be exponentially many ways to each.
type shaper map[nested]uint32

type nested struct {
	typ   reflect.Type
	depth int
}

func (s shaper) of(t reflect.Type, depth int) uint32 {
	t = indirect(t)
	if shape, ok := s[nested{t, depth}]; ok || depth == shapeDepth {
		return shape
	}
	hash := fnv.New32a()
	switch kind := t.Kind(); {
	case EncodesItself(t):
		fmt.Fprint(hash, "opaque")
	case kind == reflect.Pointer:
		return s.of(t.Elem(), depth+1)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if isSent(field) {
				fmt.Fprintln(hash, field.Name, s.of(field.Type, depth+1))
			}
		}
	case kind == reflect.Map:
		fmt.Fprintln(hash, kind, s.of(t.Key(), depth+1), s.of(t.Elem(), depth+1))
	case kind == reflect.Slice || kind == reflect.Array:
		fmt.Fprintln(hash, kind, s.of(t.Elem(), depth+1))
	default:
		fmt.Fprint(hash, kind)
	}
	s[nested{t, depth}] = hash.Sum32()
	return hash.Sum32()
}

// EncodesItself reports whether gob leaves a type to its own methods.
func EncodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[gob.GobEncoder]()) || pointer.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}

// CheckEmbedding refuses a struct that encodes itself only by the methods of a field that it embeds, and so would lose its other fields.
// Reflection cannot tell those methods from the struct's own.
func CheckEmbedding(t reflect.Type) error {
	if t.Kind() != reflect.Struct || t.NumField() < 2 {
		return nil
	}
	for field := range t.Fields() {
		if field.Anonymous && (EncodesItself(field.Type) || field.Type.Kind() == reflect.Pointer && EncodesItself(field.Type.Elem())) {
			return fmt.Errorf("%v embeds %v, whose encoding would stand for all its fields; give that field a name", t, field.Type)
		}
	}
	return nil
}

// isSent reports whether gob sends a field.
func isSent(field reflect.StructField) bool {
	kind := indirect(field.Type).Kind()
	return field.IsExported() && kind != reflect.Chan && kind != reflect.Func
}

// indirect follows pointers up to one with a name, which may point to itself.
func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	return t
}
