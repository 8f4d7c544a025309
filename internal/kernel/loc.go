package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/element"
)

// A locator is MinLoc or MaxLoc on one struct type. It compares bits, so that
// one loop serves all 96 pairs of a value type and an index type.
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
			return Reduction{Combine: l.combine, Size: t.Size}, nil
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

func (l *locator) combine(dst, a, b []byte) {
	for at := 0; at < len(dst); at += l.size {
		winner, other := a[at:at+l.size], b[at:at+l.size]
		if l.beats(other, winner) {
			winner = other
		}
		copy(dst[at:], winner)
	}
}

func (l *locator) beats(x, y []byte) bool {
	if p, q := l.value.key(x), l.value.key(y); p != q {
		return p < q
	}
	if p, q := l.index.key(x), l.index.key(y); p != q {
		return p < q
	}
	// NaN payloads and padding may still differ, and the order of ranks must not choose between them.
	return bytes.Compare(x, y) < 0
}

// key ranks the field of one element: the lowest key wins.
func (f *field) key(element []byte) uint64 {
	var bits uint64
	switch b := element[f.offset:]; f.size {
	case 8:
		bits = binary.NativeEndian.Uint64(b)
	case 4:
		bits = uint64(binary.NativeEndian.Uint32(b))
	case 2:
		bits = uint64(binary.NativeEndian.Uint16(b))
	default:
		bits = uint64(b[0])
	}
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
