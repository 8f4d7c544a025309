package tune

import (
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/sched"
)

// maxSegments bounds how finely a block is cut with segments shorter than the library's own.
const maxSegments = 64

// Candidates returns the default for a call, and then every other algorithm that can do it, with the radixes and
// segments that make a difference. chunk is the length of a segment that is not set.
func Candidates(q sched.Query, chunk int) ([]sched.Algorithm, error) {
	var plain, variants []sched.Algorithm
	for _, known := range algo.All() {
		a := sched.Algorithm(known)
		choice, err := a.Choose(q)
		if err != nil || q.Ranks == 1 {
			continue
		}
		plain = append(plain, a)
		shapes := []sched.Algorithm{a}
		for _, radix := range radixes(known, q.Ranks) {
			shapes = append(shapes, a.With(sched.Radix, radix))
		}
		variants = append(variants, shapes[1:]...)
		if choice.Split != sched.BySegment {
			continue
		}
		for _, segment := range segments(q.Bytes, chunk) {
			for _, shape := range shapes {
				variants = append(variants, shape.With(sched.Segment, segment))
			}
		}
	}
	// A short budget reaches only the first candidates, so those that differ most come first.
	return Resolve(q, append(plain, variants...))
}

// Resolve returns the default for a call and then, without repeats, the algorithm that each of the given ones selects for it.
func Resolve(q sched.Query, algorithms []sched.Algorithm) ([]sched.Algorithm, error) {
	var resolved []sched.Algorithm
	for _, a := range append([]sched.Algorithm{sched.Algorithm(algo.Untuned)}, algorithms...) {
		if a == (sched.Algorithm{}) {
			continue
		}
		choice, err := a.Choose(q)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(resolved, choice.Algorithm) {
			resolved = append(resolved, choice.Algorithm)
		}
	}
	return resolved, nil
}

// SameDefault reports whether a call would have the same default with blocks of another length.
func SameDefault(q sched.Query, bytes int) bool {
	here, _ := Resolve(q, nil)
	q.Bytes = bytes
	there, _ := Resolve(q, nil)
	return slices.Equal(here, there)
}

// radixes returns the radixes worth trying: those that change a's pattern of messages on so many ranks.
func radixes(a algo.Algorithm, ranks int) []int {
	standard := sched.Algorithm(a).StandardRadix()
	if standard == 0 {
		return nil
	}
	tried, widest := []int{3, 4, 8, 16, 32}, ranks
	switch a {
	case algo.KNomial: // a radix of ranks or more is the flat algorithm
		widest = ranks - 1
	case algo.Pipelined: // a radix counts children, and is tried with every segment
		tried, widest = []int{3, 4, 8}, ranks-1
	}
	return slices.DeleteFunc(tried, func(radix int) bool { return radix > widest || radix == standard || standard >= widest })
}

// segments returns the segment lengths worth trying: each cuts the block differently from the others, and from chunk.
func segments(bytes, chunk int) []int {
	var found []int
	for segment := 4 << 10; segment <= 1<<20; segment *= 4 {
		if min(segment, bytes) != min(chunk, bytes) && (segment > chunk || bytes <= segment*maxSegments) {
			found = append(found, segment)
		}
		if segment >= bytes {
			break
		}
	}
	return found
}
