package stripe

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Peek implements [transport.Link].
func (l *Link) Peek(want int) ([]byte, error) {
	if l.find(); l.reading == nil {
		return nil, l.end()
	}
	due := l.reading.due
	lent, err := l.reading.Peek(min(want, due))
	return lent[:min(len(lent), due)], err
}

// Discard implements [transport.Link].
func (l *Link) Discard(n int) {
	if n > 0 {
		l.reading.Discard(n)
		l.advance(n)
	}
}

// Read implements [transport.Link].
func (l *Link) Read(p []byte) (int, error) {
	if l.find(); l.reading == nil {
		return 0, l.end()
	}
	n, err := l.reading.Read(p[:min(len(p), l.reading.due)])
	l.advance(n)
	return n, err
}

func (l *Link) advance(n int) {
	if l.reading.due -= n; l.reading.due == 0 {
		l.reading = nil
		l.read++
	}
}

// find looks for the connection that has the next chunk. That is mostly the one that had the last, and each look costs a system call.
func (l *Link) find() {
	if l.reading != nil || l.choose() {
		return
	}
	if l.last != nil {
		l.readHeaders(l.last)
	}
	if !l.choose() {
		l.gather()
		l.choose()
	}
}

// choose reports whether one of the headers that have been read is the next chunk's.
func (l *Link) choose() bool {
	i := slices.IndexFunc(l.conns, func(c *conn) bool { return c.due > 0 && c.number == l.read })
	if i >= 0 && l.reading == nil {
		l.reading, l.last = l.conns[i], l.conns[i]
	}
	return i >= 0
}

// end returns why the next chunk, which has not arrived, never will.
func (l *Link) end() error {
	mayBringHeader := func(c *conn) bool { return !c.over && c.due == 0 }
	if l.ended && l.read == l.total || l.readErr == nil && !slices.ContainsFunc(l.conns, mayBringHeader) {
		return io.EOF
	}
	return l.readErr
}

// gather reads the headers that have arrived.
func (l *Link) gather() {
	l.adopt()
	for _, c := range l.conns {
		l.readHeaders(c)
	}
}

func (l *Link) readHeaders(c *conn) {
	for more := true; more; {
		more = !c.over && c.due == 0 && l.readHeader(c)
	}
}

// readHeader takes what has arrived of a connection's next header, and reports whether anything had.
func (l *Link) readHeader(c *conn) bool {
	input, err := c.Peek(headerSize)
	if len(input) == 0 {
		if c.over = err != nil; c.over && c.usable {
			l.writeErr = cmp.Or(l.writeErr, err)
			// A process that exits closes all its connections, and an idle one says so before the others have delivered.
			if !errors.Is(err, io.EOF) || c.have > 0 {
				l.readErr = cmp.Or(l.readErr, err)
			}
		}
		return false
	}
	n := copy(c.header[c.have:], input)
	c.Discard(n)
	if c.have = (c.have + n) % headerSize; c.have > 0 {
		return true
	}
	switch number, length := binary.LittleEndian.Uint32(c.header[:]), binary.LittleEndian.Uint32(c.header[4:]); {
	case length == hello:
		c.usable = true
	case length == goodbye:
		c.over, l.ended, l.total, l.writeErr = true, true, number, io.ErrClosedPipe
	case length > maxHead+maxBody:
		c.over, l.readErr = true, errDamaged
	default:
		c.number, c.due = number, int(length)
	}
	return true
}
