package compress

import (
	"encoding/binary"
	"math/bits"
)

const maxWidth = 8

// lanes holds the constants that test all the words in 8 bytes at once.
type lanes struct {
	low    uint64 // all but the top bit of each word
	gather uint64 // multiplying by it moves those top bits, in order, to the top of the product
	count  uint8
}

// lanesOf is indexed by the width of a word.
var lanesOf = [maxWidth + 1]lanes{
	1: {0x7f7f7f7f7f7f7f7f, 0x0002040810204081, 8},
	2: {0x7fff7fff7fff7fff, 0x0000200040008001, 4},
	4: {0x7fffffff7fffffff, 0x0000000080000001, 2},
	8: {0x7fffffffffffffff, 1, 1},
}

// mark returns a bit for each of the 64 words of group, set if the word is not zero.
func (l lanes) mark(group []byte) (marks uint64) {
	step, top := l.count%64, ^(^uint64(0) >> l.count)
	next := func(eight []byte) {
		x := binary.LittleEndian.Uint64(eight)
		marks = marks>>step | ((x&l.low+l.low|x)&^l.low)*l.gather&top
	}
	for ; len(group) >= 64; group = group[64:] {
		next(group[0:8])
		next(group[8:16])
		next(group[16:24])
		next(group[24:32])
		next(group[32:40])
		next(group[40:48])
		next(group[48:56])
		next(group[56:64])
	}
	return marks
}

// bitmapSize is in bytes, and covers whole groups of 64 words.
func bitmapSize(words int) int { return (words + 63) / 64 * 8 }

// markNonzero fills bitmap with a bit for each word of data.
func markNonzero(bitmap, data []byte, width int) {
	l, group := lanesOf[width], 64*width
	for ; len(data) >= group; bitmap, data = bitmap[8:], data[group:] {
		binary.LittleEndian.PutUint64(bitmap, l.mark(data[:group]))
	}
	if len(data) > 0 {
		var padded [64 * maxWidth]byte
		copy(padded[:], data)
		binary.LittleEndian.PutUint64(bitmap, l.mark(padded[:group]))
	}
}

// markedOffsets returns the offset in bytes of each word that bitmap marks. It reuses offsets if it can.
func markedOffsets(offsets []uint16, bitmap []byte, width int) []uint16 {
	n := 0
	for rest := bitmap; len(rest) >= 8; rest = rest[8:] {
		n += bits.OnesCount64(binary.LittleEndian.Uint64(rest))
	}
	offsets, n = resize(offsets, n), 0
	for base := 0; len(bitmap) >= 8; base, bitmap = base+64*width, bitmap[8:] {
		for marks := binary.LittleEndian.Uint64(bitmap); marks != 0; marks &= marks - 1 {
			offsets[n] = uint16(base + width*bits.TrailingZeros64(marks))
			n++
		}
	}
	return offsets
}
