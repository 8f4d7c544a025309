// Package snapshot saves a Go value, and later undoes all changes to it.
package snapshot

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"slices"
	"time"

	"github.com/tutti/tutti/internal/data/object"
)

// A Snapshot has a shallow copy of each piece of memory that a value reaches. So Restore puts everything back where it was.
// The zero value is empty.
type Snapshot struct {
	pieces []piece
	spare  []piece // those of the last Save, whose memory is used again
	seen   map[extent]bool
}

// A piece is a slice, a map or a variable, with a copy of what it held.
type piece struct {
	place, saved reflect.Value
	encoded      *bytes.Buffer // instead of saved, for a variable whose type encodes itself
}

// An extent is the memory of a piece.
type extent struct{ from, to uintptr }

var errShared = errors.New("two of its pointers, slices or maps share memory, which they would not after gob; keep only one, and derive the other")

// Save replaces the snapshot with one of what p points to. It refuses what encoding/gob would change in silence.
func (s *Snapshot) Save(p any) error {
	s.pieces, s.spare, s.seen = s.spare[:0], s.pieces, map[extent]bool{}
	v := reflect.ValueOf(p)
	if err := cmp.Or(s.save(v), s.walk(v.Elem())); err != nil {
		return err
	}
	extents := slices.SortedFunc(maps.Keys(s.seen), func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	for i := 1; i < len(extents); i++ {
		if extents[i].from < extents[i-1].to {
			return errShared
		}
	}
	return nil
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
	switch kind := v.Kind(); {
	case isPlain(t), t == reflect.TypeFor[time.Time]():
		return nil
	case object.EncodesItself(t):
		return s.encode(v)
	case kind == reflect.Struct:
		return s.walkFields(v)
	case kind == reflect.Array:
		return s.walkElements(v)
	case kind == reflect.Chan || kind == reflect.Func || kind == reflect.UnsafePointer:
		return fmt.Errorf("a %v cannot be saved; keep it outside the state", t)
	case v.IsNil():
		return nil
	case kind == reflect.Interface:
		return s.walk(v.Elem())
	case kind == reflect.Pointer && t.Elem().Kind() != reflect.Struct && t.Elem().Kind() != reflect.Array && !object.EncodesItself(t.Elem()):
		return fmt.Errorf("gob makes a %v nil if it points to zero; hold the value itself", t)
	}
	if err := s.save(v); err != nil {
		return err
	}
	if v.Kind() == reflect.Pointer {
		return s.walk(v.Elem())
	}
	return s.walkElements(v)
}

func (s *Snapshot) walkFields(v reflect.Value) error {
	for field, value := range v.Fields() {
		if !field.IsExported() && field.Type.Size() > 0 {
			return fmt.Errorf("the field %s of %v is not exported; export it, or give the type MarshalBinary and UnmarshalBinary", field.Name, v.Type())
		}
		if err := s.walk(value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot) walkElements(v reflect.Value) error {
	if isPlain(v.Type().Elem()) {
		return nil
	}
	for _, element := range v.Seq2() {
		if err := s.walk(element); err != nil {
			return err
		}
	}
	return nil
}

// encode saves a variable whose type encodes itself.
func (s *Snapshot) encode(v reflect.Value) error {
	t := v.Type()
	if err := object.CheckEmbedding(t); err != nil {
		return err
	}
	if !v.CanAddr() {
		return fmt.Errorf("a %v in a map or an interface cannot be restored; hold a pointer to it", t)
	}
	s.pieces = append(s.pieces, piece{place: v.Addr(), encoded: new(bytes.Buffer)})
	return gob.NewEncoder(s.pieces[len(s.pieces)-1].encoded).EncodeValue(v.Addr())
}

// save copies what a pointer, slice or map refers to.
func (s *Snapshot) save(v reflect.Value) error {
	size := v.Type().Elem().Size()
	if v.Kind() == reflect.Slice {
		size *= uintptr(v.Len())
	} else if v.Kind() == reflect.Map {
		size = 1
	}
	if at := (extent{v.Pointer(), v.Pointer() + size}); s.seen[at] {
		return errShared
	} else if size > 0 {
		s.seen[at] = true
	}
	p := piece{place: reflect.ValueOf(v.Interface())} // v itself would follow a change of its variable
	switch v.Kind() {
	case reflect.Map:
		p.saved = reflect.MakeMapWithSize(v.Type(), v.Len())
		copyMap(p.saved, v)
	case reflect.Slice:
		if i := len(s.pieces); i < len(s.spare) && s.spare[i].place.Type() == v.Type() && s.spare[i].place.Len() == v.Len() {
			p.saved = s.spare[i].saved
		} else {
			p.saved = reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		}
		reflect.Copy(p.saved, v)
	default:
		p.saved = reflect.New(v.Type().Elem())
		p.saved.Elem().Set(v.Elem())
	}
	s.pieces = append(s.pieces, p)
	return nil
}

// isPlain reports whether a type is known to refer to no memory that can change.
func isPlain(t reflect.Type) bool {
	if t.Kind() == reflect.Array {
		return isPlain(t.Elem())
	}
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String || t.Size() == 0
}
