package p2p

import (
	"bytes"
	"time"

	"github.com/tutti/tutti/internal/data/span"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// minDirectRead is the shortest payload worth a read of its own, straight into its buffer.
const minDirectRead = 4 << 10

// A conn is a link, and the frame under way on it in each direction. It cuts a stream into frames, and knows nothing of
// what they mean. A frame that has begun is always finished, even if its request is aborted, so that the link stays usable.
type conn struct {
	link   transport.Link // nil before it is made and after it has ended
	near   bool           // it goes through memory
	holder linkio.Holder  // the link, if it is one
	paces  *paces         // nil unless its long copies are timed

	// The frame being written.
	head, body []byte
	sender     *Request // whose frame it is, or nil
	final      bool     // the frame completes that request
	draining   bool     // the link has taken all of the frame, but holds some of it in this process
	encoded    [paddedSize]byte

	// The frame being read.
	gathered [headerSize]byte
	have     int  // bytes in gathered
	within   bool // the header has been read
	due      int  // bytes of the payload still to come
	// The payload goes to one of these, and is dropped if both are nil.
	receiver   *Request
	unexpected *message
}

func (c *conn) writing() bool { return len(c.head)+len(c.body) > 0 || c.draining }

// unsent reports whether the link holds bytes that would be lost if the program exited, as it may once its sends are over.
func (c *conn) unsent() bool { return c.holder != nil && c.holder.Unsent() }

// reading reports whether a frame has arrived in part.
func (c *conn) reading() bool { return c.have > 0 || c.within }

// Arrived implements [Source].
func (c *conn) Arrived() bool {
	data, err := c.link.Peek(headerSize)
	return len(data) > 0 || err != nil
}

// encode returns what goes before a payload of that length.
func (c *conn) encode(h header, credit, payload int) []byte {
	head := c.encoded[paddedSize-headerSize:]
	h.encode((*[headerSize]byte)(head), credit)
	if payload >= minPadded && !c.near {
		clear(c.encoded[:paddedSize-headerSize]) // prepend may have used it
		return c.encoded[:]
	}
	return head
}

// prepend puts a frame with no payload before one that has just been encoded, and has no padding.
func (c *conn) prepend(h header) {
	c.head = c.encoded[paddedSize-2*headerSize:]
	h.encode((*[headerSize]byte)(c.head), 0)
}

// write gives the link what it takes of the frame, and returns how many bytes that was.
func (c *conn) write() (n int, err error) {
	if c.paces != nil && len(c.body) >= minTimed {
		defer func(began time.Time) { c.paces.write.record(began, n) }(time.Now())
	}
	if r := c.sender; r != nil && r.Gather != nil && len(c.body) > 0 {
		return c.writeGathering(r.Gather)
	}
	n, err = c.link.Write(c.head, c.body)
	c.wrote(n)
	return n, err
}

func (c *conn) wrote(n int) {
	if n == len(c.head)+len(c.body) {
		c.head, c.body = nil, nil
		return
	}
	fromHead := min(n, len(c.head))
	c.head, c.body = c.head[fromHead:], c.body[n-fromHead:]
}

// unsend takes back an eager message if none of its frame has been written. The credit that the frame returns still goes.
func (c *conn) unsend(r *Request) bool {
	if c.sender != r || r.Offer != 0 || len(c.head) < headerSize {
		return false
	}
	encoded := (*[headerSize]byte)(c.encoded[paddedSize-headerSize:])
	_, credit := decodeHeader(encoded)
	header{kind: frameCredit}.encode(encoded, credit)
	c.body, c.sender = nil, nil
	return true
}

// forget lets the frames under way go on without a request's buffer.
func (c *conn) forget(r *Request) {
	if c.sender == r {
		if g := r.Gather; g != nil {
			span.Copy(span.Of(c.body[g.filled:]), g.Span)
		}
		c.body, c.sender = bytes.Clone(c.body), nil
	}
	if c.receiver == r {
		c.receiver = nil
	}
}

// A frameHandler acts on a header, and calls [conn.expect] if a payload follows.
type frameHandler interface {
	onHeader(h header, credit int) error
}

// expect says how long the payload is, and where it goes.
func (c *conn) expect(size int, receiver *Request, unexpected *message) {
	c.within, c.due, c.receiver, c.unexpected = true, size, receiver, unexpected
}

// read takes what has arrived of the current frame, and returns how many bytes that was.
func (c *conn) read(handler frameHandler) (int, error) {
	if c.due >= minDirectRead {
		if r := c.receiver; r != nil && !r.Absorbs && r.Buf != nil {
			n, err := c.readInto(r.Buf[r.done:][:c.due], r.Uncached)
			r.done += n
			return n, err
		}
		if m := c.unexpected; m != nil {
			n, err := c.readInto(m.data[len(m.data):][:c.due], false)
			m.data = m.data[:len(m.data)+n]
			return n, err
		}
	}
	data, err := c.link.Peek(max(c.due, headerSize))
	if len(data) == 0 {
		return 0, err
	}
	used := 0
	if !c.within {
		used, err = c.readHeader(data, handler)
	}
	if n := min(c.due, len(data)-used); n > 0 {
		if payload := data[used : used+n]; c.receiver != nil {
			c.receiver.absorb(payload)
		} else if m := c.unexpected; m != nil {
			m.data = append(m.data, payload...)
		}
		used, c.due = used+n, c.due-n
	}
	c.link.Discard(used)
	return used, err
}

func (c *conn) readInto(dst []byte, uncached bool) (n int, err error) {
	if c.paces != nil {
		defer func(began time.Time) { c.paces.read.record(began, n) }(time.Now())
	}
	if uncached && c.near { // a socket's bytes would be copied twice
		var data []byte
		data, err = c.link.Peek(len(dst))
		n = min(len(data), len(dst))
		sys.Stream(dst, data[:n])
		c.link.Discard(n)
	} else {
		n, err = c.link.Read(dst)
	}
	c.due -= n
	return n, err
}

// readHeader takes from data what it holds of the next header, and returns how many bytes that was.
func (c *conn) readHeader(data []byte, handler frameHandler) (used int, err error) {
	if c.have == 0 {
		used = padding(data)
		if len(data) >= used+headerSize {
			return used + headerSize, handler.onHeader(decodeHeader((*[headerSize]byte)(data[used:])))
		}
	}
	n := copy(c.gathered[c.have:], data[used:])
	c.have += n
	if c.have == headerSize {
		c.have, err = 0, handler.onHeader(decodeHeader(&c.gathered))
	}
	return used + n, err
}

// endFrame returns the receive whose payload has just been read to its end, or nil.
func (c *conn) endFrame() (r *Request) {
	if c.within && c.due == 0 {
		r, c.within, c.receiver, c.unexpected = c.receiver, false, nil, nil
	}
	return r
}
