package typemap

// Pack copies m's entries from buf to packed, which has m.Size() bytes. Check must have passed.
func (m *Map) Pack(packed, buf []byte) {
	if len(packed) > 0 {
		m.root.move(packed, buf, m.root.offset, toPacked)
	}
}

// Unpack copies packed to as many of m's entries in buf as it fills, the last perhaps in part.
// Check must have passed for writing.
func (m *Map) Unpack(buf, packed []byte) {
	if len(packed) > 0 {
		m.root.move(packed, buf, m.root.offset, toBuffer)
	}
}

type direction bool

const (
	toPacked direction = false
	toBuffer direction = true
)

// move copies the first len(packed) bytes of p, whose lowest byte is buf[at].
func (p piece) move(packed, buf []byte, at int, d direction) {
	switch {
	case p.isRun() && d == toPacked:
		copy(packed, buf[at:at+len(packed)])
	case p.isRun():
		copy(buf[at:at+len(packed)], packed)
	case p.isList():
		p.nest.moveList(packed, buf, at, d)
	default:
		p.nest.moveLoop(packed, buf, at, d)
	}
}

func (n *nest) moveList(packed, buf []byte, at int, d direction) {
	for _, part := range n.parts {
		if part.size > len(packed) {
			part.move(packed, buf, at+part.offset, d)
			return
		}
		here := packed[:part.size]
		packed = packed[part.size:]
		if !part.isRun() {
			part.move(here, buf, at+part.offset, d)
			continue
		}
		dst, src := here, buf[at+part.offset:][:part.size]
		if d == toBuffer {
			dst, src = src, dst
		}
		// A call of memmove would cost more than these copies do.
		switch part.size {
		case 1:
			dst[0] = src[0]
		case 2:
			*(*[2]byte)(dst) = [2]byte(src)
		case 4:
			*(*[4]byte)(dst) = [4]byte(src)
		case 8:
			*(*[8]byte)(dst) = [8]byte(src)
		case 16:
			*(*[16]byte)(dst) = [16]byte(src)
		default:
			copy(dst, src)
		}
	}
}

// batch is how many copies of a few runs are moved a part at a time: few enough to stay in the cache meanwhile.
const batch = 64

func (n *nest) moveLoop(packed, buf []byte, at int, d direction) {
	body, count := n.body, n.count
	at += body.offset
	if len(packed) < count*body.size {
		count = len(packed) / body.size
		body.move(packed[count*body.size:], buf, at+count*n.stride, d)
	}
	switch {
	case body.isRun():
		moveRuns(count, body.size, series{packed, 0, body.size}, series{buf, at, n.stride}, d)
	case body.isFewRuns():
		// Some fields of many structs: the tight loop goes over the structs.
		for i := 0; i < count; i += batch {
			done := i * body.size
			for _, part := range body.nest.parts {
				moveRuns(min(batch, count-i), part.size,
					series{packed, done, body.size}, series{buf, at + i*n.stride + part.offset, n.stride}, d)
				done += part.size
			}
		}
	default:
		for i := range count {
			body.move(packed[i*body.size:][:body.size], buf, at+i*n.stride, d)
		}
	}
}
