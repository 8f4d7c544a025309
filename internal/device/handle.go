package device

import "github.com/tutti/tutti/internal/data/element"

// Package gpu's types embed those of this file. They have no exported methods, so they add nothing to its API,
// and yet packages that must not import it can tell what they hold.

// Typed is a Region of elements of type T.
type Typed[T any] struct{ region Region }

// As returns r as a Typed.
func As[T any](r Region) Typed[T] { return Typed[T]{r} }

func (t Typed[T]) open() (Region, *element.Type) { return t.region, element.Of[T]() }

// A Buffer is a Typed, or a struct that embeds one.
type Buffer interface {
	open() (Region, *element.Type)
}

// Open returns what a Buffer holds.
func Open(b Buffer) (Region, *element.Type) { return b.open() }

// A Handle holds a Device.
type Handle struct{ device *Device }

// Hold returns the Handle of d.
func Hold(d *Device) Handle { return Handle{d} }

func (h Handle) held() *Device { return h.device }

// A Holder is a Handle, or a struct that embeds one.
type Holder interface{ held() *Device }

// Of returns what a Holder holds.
func Of(h Holder) *Device { return h.held() }
