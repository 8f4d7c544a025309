package op

import (
	"errors"
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
)

// Func returns the reduction that combines two elements with f. T is the element
// type of the call, and may be any type that holds no pointer. A nil f, or another
// element type, makes the call fail.
//
// f must be associative. It need not be commutative: a always stands for lower
// ranks than b, unless the Op is made [Op.Commutative]. f may run on any
// goroutine, and on several at once; it must not block or communicate. Every rank
// must give the same function, which the library cannot check.
func Func[T any](f func(a, b T) T) Op {
	if f == nil {
		return SliceFunc[T](nil)
	}
	return SliceFunc(func(dst, a, b []T) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	})
}

// SliceFunc is [Func] for a function that combines many elements in one call,
// which is faster. f must set every dst[i] from a[i] and b[i] alone: the slices
// are equally long, but are arbitrary pieces of the data. dst may be the same
// slice as a or b, so read both elements before writing. f must not otherwise
// write to a or b, nor keep any of the slices.
func SliceFunc[T any](f func(dst, a, b []T)) Op { return Op(kernel.User(f)) }

// Apply sets dst[i] = a[i] o b[i] in this process, as a collective over two
// ranks would with a on rank 0: Avg is the mean of the two, and a PreMulSum
// scales both. T must hold no pointer, and the slices must be equally long. dst
// may be a or b, but must not otherwise overlap them. After an error, dst is
// unchanged. Plain Sum, Prod, Min, Max, And, Or and Xor do not allocate; the
// others may, but not in proportion to the slices.
func Apply[T any](dst, a, b []T, o Op) error {
	if len(a) != len(dst) || len(b) != len(dst) {
		return fmt.Errorf("op.Apply: dst, a and b have %d, %d and %d elements: make them equally long", len(dst), len(a), len(b))
	}
	t := element.Of[T]()
	if t.Err != nil {
		return fmt.Errorf("op.Apply: %w", t.Err)
	}
	out, x, y := element.Bytes(dst), element.Bytes(a), element.Bytes(b)
	if overlapPartly(out, x) || overlapPartly(out, y) {
		return errors.New("op.Apply: dst partly overlaps a or b: pass the very same slice, or a separate one")
	}
	r, err := kernel.ForElement(kernel.Op(o), t)
	if err != nil {
		return fmt.Errorf("op.Apply: %w", err)
	}
	r.Apply(out, x, y, t.Size)
	return nil
}

// overlapPartly reports whether two equally long slices share some bytes but not all.
func overlapPartly(x, y []byte) bool {
	return element.Overlap(x, y) && element.Address(x) != element.Address(y)
}
