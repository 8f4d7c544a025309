package object

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io"
	"reflect"
)

// Shape returns a hash of the kinds and field names that gob sends of a type. The names of types do not count, nor do pointers.
// Gob itself would quietly drop the fields that only one end has.
func Shape(t reflect.Type) uint32 {
	hash := crc32.NewIEEE()
	writeShape(hash, t, map[reflect.Type]int{})
	return hash.Sum32()
}

// writeShape names a type within itself by its depth, which open holds.
func writeShape(w io.Writer, t reflect.Type, open map[reflect.Type]int) {
	if depth, ok := open[t]; ok {
		fmt.Fprint(w, depth)
		return
	}
	if t.Kind() != reflect.Pointer || t.Name() != "" {
		open[t] = len(open)
		defer delete(open, t)
	}
	switch kind := t.Kind(); {
	case EncodesItself(t):
		fmt.Fprint(w, "opaque")
	case kind == reflect.Pointer:
		writeShape(w, t.Elem(), open)
	case kind == reflect.Struct:
		fmt.Fprint(w, "{")
		for field := range t.Fields() {
			if isSent(field) {
				fmt.Fprint(w, field.Name, ":")
				writeShape(w, field.Type, open)
			}
		}
		fmt.Fprint(w, "}")
	case kind == reflect.Map:
		writeShape(w, t.Key(), open)
		fallthrough
	case kind == reflect.Slice || kind == reflect.Array:
		writeShape(w, t.Elem(), open)
		fallthrough
	default:
		fmt.Fprint(w, kind, ";")
	}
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
	t := field.Type
	for t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	return field.IsExported() && t.Kind() != reflect.Chan && t.Kind() != reflect.Func
}
