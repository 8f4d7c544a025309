package op

import "github.com/tutti/tutti/internal/data/kernel"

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
