package compress

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/s2"
)

const (
	// minBlock is the least that is worth compressing.
	minBlock = 1 << 10
	// maxBlock bounds a block, compressed or not. Offsets within one fit 16 bits.
	maxBlock = 64 << 10
)

// A compressed block starts with a CRC-32 of the rest, its plain length less one in 16 bits, and its method.
const sizeAt, methodAt, blockPrefix = 4, 6, 7

const (
	methodS2 = iota + 1
	methodSparse
)

var (
	errChecksum  = errors.New("a block fails its checksum")
	errMalformed = errors.New("a block is malformed")
)

// A coder is the working memory for one block. Links share a pool of them, as nothing carries over between blocks.
type coder struct {
	s2Out, sparseOut []byte
	bitmap, plane    []byte
	offsets          []uint16
	encoder, decoder huff0.Scratch // sharing one would allocate at each change of direction
}

var coders = sync.Pool{New: func() any { return newCoder() }}

func newCoder() *coder { return &coder{encoder: huff0.Scratch{Reuse: huff0.ReusePolicyNone}} }

// resize returns n elements of any value, and reuses s if it can.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func appendPrefix(dst []byte, size int, method byte) []byte {
	return append(binary.LittleEndian.AppendUint16(append(dst, 0, 0, 0, 0), uint16(size-1)), method)
}

// addChecksum fills in the checksum of a compressed block.
func addChecksum(packed []byte) []byte {
	binary.LittleEndian.PutUint32(packed, crc32.ChecksumIEEE(packed[sizeAt:]))
	return packed
}

// plainSize cannot exceed maxBlock, whatever packed holds.
func plainSize(packed []byte) int { return int(binary.LittleEndian.Uint16(packed[sizeAt:])) + 1 }

func (c *coder) packS2(block []byte) []byte {
	c.s2Out = resize(c.s2Out, blockPrefix+s2.MaxEncodedLen(len(block)))
	appendPrefix(c.s2Out[:0], len(block), methodS2)
	return c.s2Out[:blockPrefix+len(s2.Encode(c.s2Out[blockPrefix:], block))]
}

// unpack fills dst, whose length is the plainSize of packed.
func (c *coder) unpack(dst, packed []byte) error {
	if binary.LittleEndian.Uint32(packed) != crc32.ChecksumIEEE(packed[sizeAt:]) {
		return errChecksum
	}
	switch packed[methodAt] {
	case methodS2:
		return unpackS2(dst, packed[blockPrefix:])
	case methodSparse:
		return c.unpackSparse(dst, packed[blockPrefix:])
	}
	return errMalformed
}

func unpackS2(dst, src []byte) error {
	// Decode would allocate whatever length src states.
	if size, err := s2.DecodedLen(src); err != nil || size != len(dst) {
		return errMalformed
	}
	_, err := s2.Decode(dst[:len(dst):len(dst)], src)
	return err
}
