package compress

import (
	"encoding/binary"
	"errors"
)

// The inner link carries frames, each a header and a payload. A header is a kind and the payload's 24-bit length.
type frameKind uint8

const (
	// A run carries the caller's bytes uncompressed. Whatever is written next continues it, and the link may end within it,
	// so the sender need keep no copy when the inner link takes only part.
	frameRun frameKind = iota + 1
	// A block is compressed bytes.
	frameBlock
)

const headerSize = 4

var errDamaged = errors.New("the compressed stream is damaged")

func appendHeader(dst []byte, kind frameKind, length int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(length)<<8|uint32(kind))
}

func parseHeader(header [headerSize]byte) (kind frameKind, length int) {
	word := binary.LittleEndian.Uint32(header[:])
	return frameKind(word), int(word >> 8)
}
