package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

// A locator is MinLoc or MaxLoc on one struct type. It compares bits, so that
// one loop a width serves all 96 pairs of a value type and an index type.
type locator struct {
	size         int
	value, index field
}

// A field says where a number lies in a struct, and how to rank it.
type field struct {
	offset, size int
	sign         uint64 // the sign bit; 0 if unsigned
	infinity     uint64 // the bits of +Inf; 0 for an integer
	reverse      uint64 // all ones if the greatest comes first
}

var infinities = [typeLimit]uint64{
	datatype.Half: 0x1f << 10, datatype.BHalf: 0xff << 7, datatype.Float32: 0xff << 23, datatype.Float64: 0x7ff << 52,
}

func locReduction(o Op, t *element.Type) (Reduction, error) {
	if t.Go != nil && t.Go.Kind() == reflect.Struct && t.Go.NumField() == 2 {
		value, index := t.Go.Field(0), t.Go.Field(1)
		v, i := element.For(value.Type).Number, element.For(index.Type).Number
		if (isInteger(v) || infinities[v] != 0) && isInteger(i) {
			l := &locator{t.Size, newField(value.Offset, v), newField(index.Offset, i)}
			if o.code == codeMaxLoc {
				l.value.reverse = ^uint64(0)
			}
			return Reduction{Combine: l.kernel(), Size: t.Size}, nil
		}
	}
	return Reduction{}, fmt.Errorf("%s has no %s: use op.Loc of a real number, or any struct of two fields, a real number and then an integer", t.Name, o.name())
}

func newField(offset uintptr, t datatype.Type) field {
	f := field{offset: int(offset), size: t.Size(), infinity: infinities[t]}
	if unsigned := t >= datatype.Uint8 && t <= datatype.Uint64; !unsigned {
		f.sign = 1 << (8*f.size - 1)
	}
	return f
}

func (l *locator) kernel() Func {
	switch l.value.size {
	case 1:
		return locKernel[uint8]{l}.combine
	case 2:
		return locKernel[uint16]{l}.combine
	case 4:
		return locKernel[uint32]{l}.combine
	}
	return locKernel[uint64]{l}.combine
}

// A locKernel is a locator whose values, which open each element, are as wide as U.
type locKernel[U integer] struct{ *locator }

func (l locKernel[U]) combine(dst, a, b []byte) {
	size := l.size
	for at := 0; at < len(dst); at += size {
		x, y := a[at:at+size], b[at:at+size]
		p := l.value.key(uint64(load((*U)(unsafe.Pointer(&x[0])))))
		q := l.value.key(uint64(load((*U)(unsafe.Pointer(&y[0])))))
		if q < p || q == p && l.winsTie(y, x) {
			x = y
		}
		copy(dst[at:at+size], x)
	}
}

func (l *locator) winsTie(x, y []byte) bool {
	if p, q := l.index.key(l.index.bits(x)), l.index.key(l.index.bits(y)); p != q {
		return p < q
	}
	// NaN payloads and padding may still differ, and the order of ranks must not choose between them.
	return bytes.Compare(x, y) < 0
}

func (f *field) bits(element []byte) uint64 {
	b := element[f.offset:]
	switch f.size {
	case 8:
		return binary.NativeEndian.Uint64(b)
	case 4:
		return uint64(binary.NativeEndian.Uint32(b))
	case 2:
		return uint64(binary.NativeEndian.Uint16(b))
	}
	return uint64(b[0])
}

// key ranks the bits of a number: the lowest key wins.
func (f *field) key(bits uint64) uint64 {
	if f.infinity != 0 {
		if bits&^f.sign > f.infinity {
			return 0 // NaN. No other float has this key, in either direction.
		}
		if bits&f.sign != 0 {
			bits ^= f.sign - 1 // Sign and magnitude become two's complement, with -0 just below +0.
		}
	}
	return bits ^ f.sign ^ f.reverse
}
