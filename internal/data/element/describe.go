package element

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/base/floatformat"
)

func describe(t reflect.Type) *Type {
	d := &Type{Name: t.String(), Size: int(t.Size())}
	if d.Err = checkTravels(t); d.Err != nil {
		return d
	}
	d.Align, d.Go = t.Align(), t
	if t.Kind() == reflect.Bool {
		return d.basic(boolSignature)
	}
	// The method of a struct with several fields may be that of one which it embeds.
	if t.Kind() != reflect.Struct || t.NumField() == 1 {
		format := floatformat.Of(t)
		if format != floatformat.None && format != floatformat.Unknown {
			return Number(datatype.Type(format))
		}
		d.UnknownFloat = format == floatformat.Unknown
	}
	switch t.Kind() {
	case reflect.Struct:
		return d.consisting(fieldsOf(t))
	case reflect.Array:
		elem := For(t.Elem())
		d.consisting(elem.sequence)
		if !d.UnknownFloat {
			d.Inner = elem.Inner
		}
		return d
	}
	if d.UnknownFloat {
		return d.basic(unknownFloatSignature + uint32(d.Size))
	}
	return builtins[t.Kind()].elem
}

// basic completes a type that has no parts.
func (t *Type) basic(signature uint32) *Type {
	return t.consisting(newBasic(signature, t.Size, min(t.Align, maxAlign)))
}

// consisting completes a type that holds a whole number of repeats of a sequence.
func (t *Type) consisting(s *sequence) *Type {
	t.Inner, t.sequence, t.Signature = t, s, s.signature()
	t.ID = t.Signature
	return t
}

func fieldsOf(t reflect.Type) *sequence {
	var runs []run
	end := 0
	for field := range t.Fields() {
		if offset, size := int(field.Offset), int(field.Type.Size()); size > 0 {
			runs, end = append(runs, run{padding, offset - end}, run{For(field.Type).sequence, size}), offset+size
		}
	}
	return newSequence(append(runs, run{padding, int(t.Size()) - end}))
}

func checkTravels(t reflect.Type) error {
	switch err := checkNoPointer(t, ""); {
	case t.Kind() == reflect.Slice:
		return fmt.Errorf("%s cannot be sent as an element: it holds a pointer; "+
			"pass a flat slice, a list of them to AllReduce or Broadcast, or a slice for each rank to a V call such as AllToAllV", t)
	case err != nil:
		return fmt.Errorf("%s cannot be sent: %w; use numbers, bools, and arrays and structs of those", t, err)
	case t.Size() == 0:
		return fmt.Errorf("%s takes no memory, so there is nothing to send; use an empty slice of bytes", t)
	}
	return nil
}

// checkNoPointer names the first pointer in t. path leads to t from the element.
func checkNoPointer(t reflect.Type, path string) error {
	switch kind := t.Kind(); {
	case kind >= reflect.Bool && kind <= reflect.Complex128:
		return nil
	case kind == reflect.Array:
		return checkNoPointer(t.Elem(), path+"[0]")
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if err := checkNoPointer(field.Type, path+"."+field.Name); err != nil {
				return err
			}
		}
		return nil
	case path == "":
		return errors.New("it holds a pointer")
	}
	return fmt.Errorf("its field %s (%s) holds a pointer", strings.TrimPrefix(path, "."), t)
}

// A Stretch is a whole number of elements of one type, or of repeats of a mixed one.
type Stretch struct {
	Of    *Type
	Bytes int
}

// Join returns the type of some stretches laid end to end. It is Mixed unless they all hold one type or one number.
func Join(stretches []Stretch) *Type {
	first, alike := stretches[0].Of, true
	runs := make([]run, len(stretches))
	for i, s := range stretches {
		runs[i], alike = run{s.Of.sequence, s.Bytes}, alike && !s.Of.Mixed && s.Of.Signature == first.Signature && s.Of.Size == first.Size
	}
	if alike || len(stretches) == 1 {
		return first
	}
	mixed := (&Type{Name: "a layout of mixed types", Size: 1, Align: 1, Mixed: true}).consisting(newSequence(runs))
	return cmp.Or(mixed.Uniform(), mixed)
}
