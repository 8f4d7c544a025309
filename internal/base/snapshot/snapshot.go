// Package snapshot saves a Go value, and later undoes all changes to it.
package snapshot

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"
)

// A Snapshot has a shallow copy of each piece of memory that a value reaches. So Restore puts everything back where it was,
// and slices that shared memory still do. The zero value is empty.
type Snapshot struct {
	pieces []piece
	spare  []piece // those of the last Save, whose memory is used again
	seen   map[address]bool
}

// A piece is a slice, a map or a variable, with a copy of what it held.
type piece struct {
	place, saved reflect.Value
	encoded      *bytes.Buffer // instead of saved, for a variable whose type encodes itself
}

type address struct {
	pointer uintptr
	len     int
	of      reflect.Type
}

// Save replaces the snapshot with one of what p points to. It refuses what encoding/gob would leave out in silence.
func (s *Snapshot) Save(p any) error {
	s.pieces, s.spare, s.seen = s.spare[:0], s.pieces, map[address]bool{}
	return s.walk(reflect.ValueOf(p))
}

// Restore undoes the changes since the last Save. It may be called again.
func (s *Snapshot) Restore() error {
	for _, p := range s.pieces {
		switch {
		case p.encoded != nil:
			if err := gob.NewDecoder(bytes.NewReader(p.encoded.Bytes())).DecodeValue(p.place); err != nil {
				return err
			}
		case p.place.Kind() == reflect.Map:
			p.place.Clear()
			copyMap(p.place, p.saved)
		case p.place.Kind() == reflect.Slice:
			reflect.Copy(p.place, p.saved)
		default:
			p.place.Elem().Set(p.saved.Elem())
		}
	}
	return nil
}

func copyMap(dst, src reflect.Value) {
	for key, value := range src.Seq2() {
		dst.SetMapIndex(key, value)
	}
}

func (s *Snapshot) walk(v reflect.Value) error {
	t := v.Type()
	if isPlain(t) {
		return nil
	}
	if encodesItself(t) {
		if !v.CanAddr() { // it cannot be changed where it is
			return nil
		}
		s.pieces = append(s.pieces, piece{place: v.Addr(), encoded: new(bytes.Buffer)})
		return gob.NewEncoder(s.pieces[len(s.pieces)-1].encoded).EncodeValue(v.Addr())
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() && field.Type.Size() > 0 {
				return fmt.Errorf("the field %s of %v is not exported; export it, or give the type MarshalBinary and UnmarshalBinary", field.Name, t)
			}
			if err := s.walk(value); err != nil {
				return err
			}
		}
		return nil
	case reflect.Interface, reflect.Pointer:
		if v.IsNil() || v.Kind() == reflect.Pointer && !s.save(v, 0) {
			return nil
		}
		return s.walk(v.Elem())
	case reflect.Array, reflect.Slice, reflect.Map:
		if v.Kind() != reflect.Array && (v.IsNil() || !s.save(v, v.Len())) || isPlain(t.Elem()) {
			return nil
		}
		for _, element := range v.Seq2() {
			if err := s.walk(element); err != nil {
				return err
			}
		}
		return nil
	default:
		return fmt.Errorf("a %v cannot be saved; keep it outside the state", t)
	}
}

// save copies what a pointer, slice or map refers to, and reports whether that had not been done yet.
func (s *Snapshot) save(v reflect.Value, length int) bool {
	at := address{v.Pointer(), length, v.Type()}
	if s.seen[at] {
		return false
	}
	s.seen[at] = true
	p := piece{place: reflect.ValueOf(v.Interface())} // v itself would follow a change of its variable
	switch v.Kind() {
	case reflect.Map:
		p.saved = reflect.MakeMapWithSize(v.Type(), length)
		copyMap(p.saved, v)
	case reflect.Slice:
		if i := len(s.pieces); i < len(s.spare) && s.spare[i].place.Type() == v.Type() && s.spare[i].place.Len() == length {
			p.saved = s.spare[i].saved
		} else {
			p.saved = reflect.MakeSlice(v.Type(), length, length)
		}
		reflect.Copy(p.saved, v)
	default:
		p.saved = reflect.New(v.Type().Elem())
		p.saved.Elem().Set(v.Elem())
	}
	s.pieces = append(s.pieces, p)
	return true
}

// isPlain reports whether a type is known to refer to no memory that can change.
func isPlain(t reflect.Type) bool {
	if t.Kind() == reflect.Array {
		return isPlain(t.Elem())
	}
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String || t.Size() == 0
}

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[gob.GobEncoder]()) || p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}
