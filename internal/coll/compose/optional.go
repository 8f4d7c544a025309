package compose

import "github.com/tutti/tutti/internal/data/kernel"

// An optional is an element followed by a byte that says whether it is there: images may have nothing of the first
// and last rounds of a dealing, and an operation need have no identity.
//
// optionals combines them.
type optionals struct {
	size    int // of an element as it is combined
	combine kernel.Func
}

func (o optionals) optional(vector []byte, i int) []byte { return vector[i*(o.size+1):][:o.size+1] }

// add folds one element into an optional, from the right.
func (o optionals) add(sum, x []byte) {
	if sum[o.size] == 0 {
		copy(sum, x[:o.size])
		sum[o.size] = 1
	} else {
		o.combine(sum[:o.size], sum[:o.size], x[:o.size])
	}
}

func (o optionals) combineOptionals(dst, a, b []byte) {
	for i := range len(dst) / (o.size + 1) {
		switch d, x, y := o.optional(dst, i), o.optional(a, i), o.optional(b, i); {
		case x[o.size] == 0:
			copy(d, y)
		case y[o.size] == 0:
			copy(d, x)
		default:
			o.combine(d[:o.size], x[:o.size], y[:o.size])
			d[o.size] = 1
		}
	}
}
