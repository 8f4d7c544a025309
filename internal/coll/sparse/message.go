package sparse

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/tutti/tutti/internal/engine/call"
)

// A message is one rank's data for another, or only its header.
type message struct {
	to, from int
	size     int
	data     []byte // nil if it is sent separately, and has not arrived yet
}

func bySource(a, b message) int { return cmp.Compare(a.from, b.from) }

// emptied returns a list with nothing in it, and with nothing in its spare room that keeps memory alive.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

func malformed(from int) error {
	return fmt.Errorf("%w: rank %d sent a malformed message", call.ErrMismatch, from)
}

func appendNumbers(buf []byte, numbers ...int) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, uint64(n))
	}
	return buf
}

func numberSize(n int) int { return (bits.Len(uint(n|1)) + 6) / 7 }

// A reader parses what another rank has sent. After an error it returns zeros, and nothing is left.
type reader struct {
	rest []byte
	bad  bool
}

// number reads one that is at most limit.
func (r *reader) number(limit int) int {
	n, used := binary.Uvarint(r.rest)
	if used <= 0 || n > math.MaxInt || int(n) > limit {
		r.rest, r.bad = nil, true
		return 0
	}
	r.rest = r.rest[used:]
	return int(n)
}

func (r *reader) bytes(n int) (taken []byte) {
	if n > len(r.rest) {
		r.rest, r.bad = nil, true
		return nil
	}
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken
}
