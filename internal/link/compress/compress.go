// Package compress compresses what crosses a link, without loss. Data that does not shrink is passed through.
//
// Long writes are cut into blocks, each coded on its own by the better of two methods. One is s2, for data that
// repeats. The other drops zero words and gives what is left to huff0, since scattered zeros make poor matches.
package compress

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// Wrap returns a link that compresses what it writes to link, and owns it. The other end must be wrapped too.
func Wrap(link transport.Link) transport.Link { return &compressedLink{inner: linkio.NewBacklog(link)} }

// A compressedLink keeps the contract of [transport.Link] on top of an inner link.
type compressedLink struct {
	inner *linkio.Backlog
	sending
	receiving
}

func (l *compressedLink) Watch(w *transport.Waiter, write bool) {
	// Only a backlog or an open run makes the next Write depend on the inner link's room.
	ready, err := l.inner.Ready()
	if len(l.decoded) > 0 || l.corruption != nil || write && (err != nil || ready && l.runToSend == 0) {
		w.Wake()
		return
	}
	l.inner.Watch(w, write)
}

func (l *compressedLink) Unsent() bool { return l.inner.Unsent() }
func (l *compressedLink) Pumped() bool { return l.inner.Pumped() }

func (l *compressedLink) Close(ctx context.Context) error {
	l.packed.Release()
	l.plain.Release()
	return l.inner.Close(ctx)
}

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
