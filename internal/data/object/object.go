// Package object encodes ordinary Go values with encoding/gob, and refuses those that gob would change or choke on.
//
// An encoding is a line with the shape and the name of the type, and then a gob.
package object

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
)

// MaxSize is the length of the longest encoding.
const MaxSize = 256 << 20

var errTooLong = fmt.Errorf("it takes more than %d MiB; send its long slices as buffers", MaxSize>>20)

// A box holds one value, or none if that is zero. Gob refuses a nil pointer outside a field, and in one it turns a pointer
// to zero into nil. The array keeps it from taking a byte for a string.
type box[T any] [][1]T

// Encode returns the encoding of a value.
func Encode[T any](value T) (_ []byte, err error) {
	defer catch(&err)
	boxed := box[T]{{value}}
	v := reflect.ValueOf(&boxed[0][0]).Elem()
	if err := new(checker).check(v, 0); err != nil {
		return nil, err
	}
	if v.IsZero() {
		boxed = nil
	}
	t := reflect.TypeFor[T]()
	out := bytes.NewBuffer(fmt.Appendf(nil, "%08x %s\n", Shape(t), t))
	if err := gob.NewEncoder(out).Encode(boxed); err != nil {
		return nil, err
	}
	if out.Len() > MaxSize {
		return nil, errTooLong
	}
	return out.Bytes(), nil
}

// Decode returns the value of an encoding. That is always a new one: gob omits zeros, so it would leave old data in a used one.
func Decode[T any](data []byte) (value T, err error) {
	defer catch(&err)
	var boxed box[T]
	var shape uint32
	line, data, _ := bytes.Cut(data, []byte("\n"))
	hash, name, _ := bytes.Cut(line, []byte(" "))
	if _, err := fmt.Sscanf(string(hash), "%x", &shape); err != nil || len(hash) != 8 {
		return value, errors.New("it is no object")
	}
	if t := reflect.TypeFor[T](); shape != Shape(t) {
		return value, fmt.Errorf("it is of type %s, and not %s; use the same type, with the same fields, at both ends", name, t)
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&boxed); err != nil || len(boxed) == 0 {
		return value, err
	}
	return boxed[0][0], nil
}

// catch turns a panic into an error. The value's own methods may cause one.
func catch(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %v", value)
	}
}
