package compress

import (
	"errors"
	"fmt"
	"io"

	"github.com/tutti/tutti/internal/link/linkio"
)

// receiving is the state of a link's input. An incomplete frame is always taken out of the inner link,
// so that Watch sleeps until more arrives.
type receiving struct {
	header     [headerSize]byte
	headerHave int
	runToRead  int    // bytes of the current run that are still in the inner link, or to come
	block      []byte // in packed
	blockHave  int
	decoded    []byte // the unconsumed part of plain
	packed     linkio.Buffer
	plain      linkio.Buffer
	corruption error
}

func (l *compressedLink) Peek(want int) ([]byte, error) {
	if _, err := l.advance(nil); l.runToRead == 0 {
		return l.decoded, err
	}
	lent, err := l.inner.Peek(min(want, l.runToRead))
	return lent[:min(len(lent), l.runToRead)], err
}

func (l *compressedLink) Discard(n int) {
	if l.runToRead == 0 {
		l.consume(n)
		return
	}
	l.inner.Discard(n)
	l.runToRead -= n
}

func (l *compressedLink) Read(p []byte) (int, error) {
	n, err := l.advance(p)
	switch {
	case l.runToRead > 0:
		n, err = l.inner.Read(p[:min(len(p), l.runToRead)])
		l.runToRead -= n
	case len(l.decoded) > 0:
		n = copy(p, l.decoded)
		l.consume(n)
	}
	return n, err
}

func (l *compressedLink) consume(n int) {
	l.decoded = l.decoded[n:]
	if len(l.decoded) == 0 {
		l.decoded = nil
		l.plain.Release()
	}
}

// advance reads until a run is open, a block is decoded or nothing more has arrived.
// A block that fits in p goes straight there, and its length is returned.
func (l *compressedLink) advance(p []byte) (direct int, err error) {
	for direct == 0 && l.runToRead == 0 && len(l.decoded) == 0 && l.corruption == nil {
		n := 0
		switch {
		case l.block == nil:
			n, err = l.readHeader()
		case l.blockHave < len(l.block):
			n, err = l.inner.Read(l.block[l.blockHave:])
			l.blockHave += n
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
		default:
			direct = l.decode(p)
			continue
		}
		if n == 0 {
			return 0, err
		}
	}
	return direct, l.corruption
}

// readHeader takes what has arrived of a header, and returns how many bytes that was.
func (l *compressedLink) readHeader() (int, error) {
	// Unlike Read, Peek lets a socket fetch a short payload in the same system call.
	lent, err := l.inner.Peek(headerSize)
	if len(lent) == 0 {
		return 0, err
	}
	n := copy(l.header[l.headerHave:], lent)
	l.inner.Discard(n)
	l.headerHave = (l.headerHave + n) % headerSize
	if l.headerHave > 0 {
		return n, nil
	}
	switch kind, length := parseHeader(l.header); {
	case kind == frameRun && length > 0:
		l.runToRead = length
	case kind == frameBlock && length > blockPrefix && length <= maxBlock:
		l.block, l.blockHave = l.packed.Reserve(length), 0
	default:
		l.corruption = fmt.Errorf("%w: a frame of kind %d has length %d", errDamaged, kind, length)
	}
	return n, nil
}

// decode unpacks the gathered block. It returns its length if that went into p, and otherwise 0.
func (l *compressedLink) decode(p []byte) (direct int) {
	size := plainSize(l.block)
	if size <= len(p) {
		direct = size
	} else {
		p = l.plain.Reserve(size)
		l.decoded = p
	}
	c := coders.Get().(*coder)
	defer coders.Put(c)
	if err := c.unpack(p[:size], l.block); err != nil {
		l.corruption = fmt.Errorf("%w: %w", errDamaged, err)
		l.consume(len(l.decoded))
		direct = 0
	}
	l.block = nil
	l.packed.Release()
	return direct
}
