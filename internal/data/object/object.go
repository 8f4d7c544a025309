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

// A box lets a nil pointer or interface travel, which gob allows only in a field.
type box[T any] struct{ Value T }

// Encode returns the encoding of a value.
func Encode[T any](value T) (_ []byte, err error) {
	defer catch(&err)
	boxed := &box[T]{value}
	if err := new(checker).check(reflect.ValueOf(boxed).Elem(), 0); err != nil {
		return nil, err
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
func Decode[T any](data []byte) (_ T, err error) {
	defer catch(&err)
	var boxed box[T]
	var shape uint32
	line, data, _ := bytes.Cut(data, []byte("\n"))
	hash, name, _ := bytes.Cut(line, []byte(" "))
	if _, err := fmt.Sscanf(string(hash), "%x", &shape); err != nil || len(hash) != 8 {
		return boxed.Value, errors.New("it is no object")
	}
	if t := reflect.TypeFor[T](); shape != Shape(t) {
		return boxed.Value, fmt.Errorf("it is of type %s, and not %s; use the same type, with the same fields, at both ends", name, t)
	}
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&boxed)
	return boxed.Value, err
}

// catch turns a panic into an error. The value's own methods may cause one.
func catch(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %v", value)
	}
}
