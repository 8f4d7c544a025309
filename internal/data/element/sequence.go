package element

import (
	"slices"
	"unsafe"
)

// maxAlign is the strictest alignment that Go gives a number on this platform.
const maxAlign = int(unsafe.Alignof(uint64(0)))

// A sequence is the basic types and padding of some memory, in order. Its methods take it to repeat without end.
type sequence struct {
	hash
	bytes  int
	align  int       // of a basic type
	runs   []run     // nil for a basic type
	packed *sequence // the same without padding: itself if it has none, and nil for padding
}

// A run is a whole number of repeats of a sequence.
type run struct {
	of    *sequence
	bytes int
}

func (r run) repeats() int { return r.bytes / r.of.bytes }

// packedBytes returns the run's length without its padding.
func (r run) packedBytes() int {
	if r.of == padding {
		return 0
	}
	return r.repeats() * r.of.packed.bytes
}

var padding = &sequence{hash: basicHash(paddingSignature, 1), bytes: 1}

func newBasic(signature uint32, bytes, align int) *sequence {
	s := &sequence{hash: basicHash(signature, bytes), bytes: bytes, align: align}
	s.packed = s
	return s
}

// newSequence takes ownership of runs. At least one of them must not be padding.
func newSequence(runs []run) *sequence {
	s := &sequence{hash: emptyHash, runs: slices.DeleteFunc(runs, func(r run) bool { return r.bytes == 0 })}
	for _, r := range s.runs {
		s.hash, s.bytes = s.then(r.of.times(r.repeats())), s.bytes+r.bytes
	}
	s.packed = s
	if slices.ContainsFunc(s.runs, func(r run) bool { return r.of.packed != r.of }) {
		var packed []run
		for _, r := range s.runs {
			packed = append(packed, run{r.of.packed, r.packedBytes()})
		}
		s.packed = newSequence(packed)
	}
	return s
}

// prefix returns the hash of the first bytes, and whether they end between two basic types.
func (s *sequence) prefix(bytes int) (h hash, whole bool) {
	h, rest := s.times(bytes/s.bytes), bytes%s.bytes
	for _, r := range s.runs {
		if rest < r.bytes {
			last, whole := r.of.prefix(rest)
			return h.then(last), whole
		}
		h, rest = h.then(r.of.times(r.repeats())), rest-r.bytes
	}
	return h, rest == 0
}

// startsWith reports whether the first bytes have that signature.
func (s *sequence) startsWith(signature uint32, bytes int) bool {
	h, whole := s.prefix(bytes)
	return whole && h.has(signature)
}

// padded converts a length without padding to the length with it.
func (s *sequence) padded(packed int) int {
	bytes, rest := packed/s.packed.bytes*s.bytes, packed%s.packed.bytes
	for _, r := range s.runs {
		if rest == 0 {
			break
		}
		if rest < r.packedBytes() {
			return bytes + r.of.padded(rest)
		}
		bytes, rest = bytes+r.bytes, rest-r.packedBytes()
	}
	return bytes + rest
}

// values calls f with each stretch of memory that is not padding.
func (s *sequence) values(memory []byte, f func([]byte)) {
	if s.packed == s {
		f(memory)
		return
	}
	for s != padding && len(memory) > 0 {
		for _, r := range s.runs {
			n := min(r.bytes, len(memory))
			r.of.values(memory[:n], f)
			memory = memory[n:]
		}
	}
}

// basics yields the basic types of one repeat, and reports whether yield wants more.
func (s *sequence) basics(yield func(*sequence) bool) bool {
	if s.runs == nil {
		return yield(s)
	}
	for _, r := range s.runs {
		for range r.repeats() {
			if !r.of.basics(yield) {
				return false
			}
		}
	}
	return true
}
