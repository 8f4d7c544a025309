package compress

import (
	"bytes"
	"encoding/binary"

	"github.com/klauspost/compress/huff0"
)

// A plane is a sequence of bytes whose length the reader knows. Its first byte says how it is encoded.
const (
	planeStored   = iota + 1 // as they are
	planeConstant            // as one byte
	planeHuffman             // as a 16-bit length, and that much of huff0's table and four streams
)

// minHuffman is the shortest plane that can pay for a table.
const minHuffman = 128

func (c *coder) appendPlane(dst, plane []byte) []byte {
	if bytes.Equal(plane[1:], plane[:len(plane)-1]) {
		return append(dst, planeConstant, plane[0])
	}
	if len(plane) >= minHuffman && skewed(plane) {
		// It fails unless the result is the shorter, whose length then fits 16 bits.
		if coded, _, err := huff0.Compress4X(plane, &c.encoder); err == nil {
			return append(binary.LittleEndian.AppendUint16(append(dst, planeHuffman), uint16(len(coded))), coded...)
		}
	}
	return append(append(dst, planeStored), plane...)
}

// skewed reports whether a sample of plane has three times as many equal pairs as random bytes would.
// huff0 can take as long to refuse random bytes as to code others.
func skewed(plane []byte) bool {
	const samples, pairsByChance = minHuffman, minHuffman * (minHuffman - 1) / 2 / 256
	var seen [256]uint8
	pairs, stride := 0, len(plane)/samples
	for i := range samples {
		b := plane[i*stride]
		pairs += int(seen[b])
		seen[b]++
	}
	return pairs > 3*pairsByChance
}

// readPlane returns the plane of n bytes that src starts with, valid until the next call, and the rest of src.
func (c *coder) readPlane(src []byte, n int) (plane, rest []byte, err error) {
	switch {
	case len(src) > n && src[0] == planeStored:
		return src[1 : 1+n], src[1+n:], nil
	case len(src) >= 2 && src[0] == planeConstant:
		c.plane = resize(c.plane, n)
		fill(c.plane, src[1])
		return c.plane, src[2:], nil
	case len(src) >= 3 && src[0] == planeHuffman && n >= minHuffman:
		if end := 3 + int(binary.LittleEndian.Uint16(src[1:])); end <= len(src) {
			plane, err = c.decodeHuffman(src[3:end], n)
			return plane, src[end:], err
		}
	}
	return nil, nil, errMalformed
}

func (c *coder) decodeHuffman(src []byte, n int) ([]byte, error) {
	_, streams, err := huff0.ReadTable(src, &c.decoder)
	if err != nil {
		return nil, err
	}
	c.plane = resize(c.plane, n)
	plane, err := c.decoder.Decoder().Decompress4X(c.plane[:0:n], streams)
	if err == nil && len(plane) != n {
		err = errMalformed
	}
	return plane, err
}

func fill(p []byte, b byte) {
	p[0] = b
	for done := 1; done < len(p); done *= 2 {
		copy(p[done:], p[:done])
	}
}
