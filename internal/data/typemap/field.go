package typemap

import (
	"reflect"
	"strings"

	"github.com/tutti/tutti/internal/data/element"
)

// Field returns the field of struct t that a dotted path leads to, with t's bounds.
func Field(t reflect.Type, path string) *Map {
	if err := element.For(t).Err; err != nil {
		return invalid("Field", "%w", err)
	}
	inner, offset := t, 0
	for name := range strings.SplitSeq(path, ".") {
		if inner.Kind() != reflect.Struct {
			return invalid("Field", "%s is not a struct, so it has no field %q", inner, name)
		}
		field, ok := inner.FieldByName(name)
		if !ok {
			return invalid("Field", "%s has no field %q, or promotes more than one; check the path %q", inner, name, path)
		}
		// A promoted field's own offset counts from the struct that declares it.
		for _, i := range field.Index {
			step := inner.Field(i)
			inner, offset = step.Type, offset+int(step.Offset)
		}
	}
	count := 1
	for inner.Kind() == reflect.Array {
		inner, count = inner.Elem(), count*inner.Len()
	}
	e := element.For(inner)
	if e.Err != nil {
		return invalid("Field", "field %s of %s: %w", path, t, e.Err)
	}
	return named("Field", leaf(e).block(count).shifted(offset, 1).resized(0, int(t.Size()), 1))
}
