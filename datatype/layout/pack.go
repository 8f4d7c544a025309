package layout

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
)

// Pack appends the l.Size() bytes that l selects from buf to packed, in this machine's byte order.
// T must hold no pointer, l must lie within buf, and the appended bytes must not. On an error packed is returned as it was.
func Pack[T any](packed []byte, buf []T, l Layout) ([]byte, error) {
	memory, err := memoryOf(buf, l, false)
	if err != nil {
		return packed, fmt.Errorf("layout.Pack: %w", err)
	}
	longer, ok := extend(packed, l.Size())
	if !ok {
		return packed, fmt.Errorf("layout.Pack: %d more bytes do not fit in a slice; use a smaller layout", l.Size())
	}
	l.compiled().Pack(longer[len(packed):], memory)
	return longer, nil
}

// Unpack copies the first l.Size() bytes of packed to the places in buf that l selects, and returns the rest.
// T must hold no pointer, l must lie within buf and cover no byte twice, and packed must share no byte with those places.
// On an error buf is untouched, and the rest is all of packed.
func Unpack[T any](buf []T, packed []byte, l Layout) (rest []byte, err error) {
	memory, err := memoryOf(buf, l, true)
	if err != nil {
		return packed, fmt.Errorf("layout.Unpack: %w", err)
	}
	size := l.Size()
	if len(packed) < size {
		return packed, fmt.Errorf("layout.Unpack: the layout needs %d packed bytes, but there are %d", size, len(packed))
	}
	l.compiled().Unpack(memory, packed[:size])
	return packed[size:], nil
}

// memoryOf returns the bytes of buf, if l can be applied to them.
func memoryOf[T any](buf []T, l Layout, written bool) ([]byte, error) {
	if err := element.Of[T]().Err; err != nil {
		return nil, err
	}
	memory := element.Bytes(buf)
	return memory, l.compiled().Check(len(memory), written)
}

// extend lengthens s by n bytes. A layout that repeats its entries can ask for more than any slice holds,
// and only the runtime knows that limit.
func extend(s []byte, n int) (longer []byte, ok bool) {
	defer func() { ok = recover() == nil }()
	return slices.Grow(s, n)[:len(s)+n], true
}
