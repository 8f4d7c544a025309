package object

import (
	"fmt"
	"reflect"
)

const (
	// maxDepth keeps gob's recursion within the stack. Running out of that cannot be recovered from.
	maxDepth = 100_000
	// Cycles are looked for only from this depth on, which few values reach.
	cycleDepth = 64
)

// A checker looks through a value for what gob would lose, or never finish.
type checker struct {
	bytes int // the least that the encoding takes
	path  map[reference]bool
	types map[reflect.Type]*typeInfo
}

// A reference identifies a pointer, slice or map.
type reference struct {
	address uintptr
	length  int
	typ     reflect.Type
}

// A typeInfo saves reflection, which would take much longer than the encoding.
type typeInfo struct {
	opaque bool   // it encodes itself
	lossy  error  // why that would lose some of it
	sent   []bool // for each field
}

func (k *checker) infoOf(t reflect.Type) *typeInfo {
	info := k.types[t]
	if info == nil {
		info = &typeInfo{opaque: EncodesItself(t), lossy: CheckEmbedding(t)}
		for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
			info.sent = append(info.sent, isSent(t.Field(i)))
		}
		if k.types == nil {
			k.types, k.path = map[reflect.Type]*typeInfo{}, map[reference]bool{}
		}
		k.types[t] = info
	}
	return info
}

func isNumber(kind reflect.Kind) bool { return kind <= reflect.Complex128 }

func (k *checker) check(v reflect.Value, depth int) error {
	kind := v.Kind()
	if isNumber(kind) { // or the nothing that a nil pointer leads to
		return nil
	}
	info := k.infoOf(v.Type())
	switch {
	case info.opaque:
		return info.lossy
	case k.bytes > MaxSize:
		return errTooLong
	case depth > maxDepth:
		return fmt.Errorf("it is nested more than %d deep; use a slice for a long list", maxDepth)
	case kind == reflect.Struct:
		return k.checkFields(v, info, depth+1)
	case kind == reflect.Interface:
		return k.check(v.Elem(), depth+1)
	}
	ref := reference{typ: v.Type()}
	if kind == reflect.String || kind == reflect.Array || kind == reflect.Slice || kind == reflect.Map {
		ref.length = v.Len()
		if k.bytes += ref.length; k.bytes > MaxSize {
			return errTooLong
		}
	}
	if depth >= cycleDepth && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) {
		if ref.address = v.Pointer(); k.path[ref] {
			return fmt.Errorf("a %s in it refers to itself; replace the cycle with indexes", v.Type())
		}
		k.path[ref] = true
		defer delete(k.path, ref)
	}
	return k.checkElements(v, depth+1)
}

func (k *checker) checkElements(v reflect.Value, depth int) (err error) {
	switch v.Kind() {
	case reflect.Pointer:
		return k.check(v.Elem(), depth)
	case reflect.Slice, reflect.Array:
		for i := 0; !isNumber(v.Type().Elem().Kind()) && i < v.Len() && err == nil; i++ {
			err = k.check(v.Index(i), depth)
		}
	case reflect.Map:
		for entry := v.MapRange(); err == nil && entry.Next(); {
			if err = k.check(entry.Key(), depth); err == nil {
				err = k.check(entry.Value(), depth)
			}
		}
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return fmt.Errorf("a %s cannot be sent", v.Type())
	}
	return err
}

func (k *checker) checkFields(v reflect.Value, info *typeInfo, depth int) error {
	for i, sent := range info.sent {
		field, err := v.Field(i), error(nil)
		switch {
		case sent:
			if field.Kind() == reflect.Pointer && !field.IsNil() {
				k.bytes++ // gob copies what it points to once for each way there, which may be exponentially many
			}
			if err = k.check(field, depth); err == nil && k.pointsToZero(field) {
				err = fmt.Errorf("%s points to a zero %s, and would arrive as nil; hold the value itself", nameOf(v, i), field.Type().Elem())
			}
		case field.IsZero():
		case v.Type().Field(i).IsExported():
			err = fmt.Errorf("%s is a %s, which cannot be sent; set it to nil", nameOf(v, i), field.Type())
		default:
			err = fmt.Errorf("%s is unexported, and would be lost; export it, clear it, or give the type MarshalBinary and UnmarshalBinary", nameOf(v, i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pointsToZero reports whether gob would omit a field although that is not nil. The field must have no cycle.
func (k *checker) pointsToZero(v reflect.Value) bool {
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return false
	}
	switch v = v.Elem(); {
	case k.infoOf(v.Type()).opaque || v.Kind() == reflect.Struct || v.Kind() == reflect.Array:
		return false
	case v.Kind() == reflect.Slice:
		return v.Len() == 0
	}
	return v.IsZero() || k.pointsToZero(v)
}

func nameOf(v reflect.Value, field int) string {
	return fmt.Sprintf("field %s of %s", v.Type().Field(field).Name, v.Type())
}
