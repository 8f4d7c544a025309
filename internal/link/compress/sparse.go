package compress

// The sparse method sees a block as words, and keeps those that are not zero. It writes the shape, the bytes before the
// first word and after the last, and then planes: a bitmap of the kept words, their first bytes, their second bytes
// and so on. That sets exponents, which Huffman coding shrinks, apart from mantissas, which it would only slow down.

// A shape says how a block is cut into words.
type shape struct {
	width int // 1, 2, 4 or 8 bytes
	lead  int // bytes before the first word, fewer than width
}

func (s shape) valid() bool {
	return s.width <= maxWidth && s.width&(s.width-1) == 0 && s.lead < s.width
}

func (s shape) cut(block []byte) (lead, words, trail []byte) {
	end := len(block) - (len(block)-s.lead)%s.width
	return block[:s.lead], block[s.lead:end], block[end:]
}

func (c *coder) packSparse(block []byte, s shape) []byte {
	lead, words, trail := s.cut(block)
	out := append(appendPrefix(c.sparseOut[:0], len(block), methodSparse), byte(s.width), byte(s.lead))
	out = append(append(out, lead...), trail...)

	c.bitmap = resize(c.bitmap, bitmapSize(len(words)/s.width))
	markNonzero(c.bitmap, words, s.width)
	out = c.appendPlane(out, c.bitmap)

	c.offsets = markedOffsets(c.offsets, c.bitmap, s.width)
	if len(c.offsets) > 0 {
		c.plane = resize(c.plane, len(c.offsets))
		for i := range s.width {
			gather(c.plane, words[i:], c.offsets)
			out = c.appendPlane(out, c.plane)
		}
	}
	c.sparseOut = out
	return out
}

func (c *coder) unpackSparse(dst, src []byte) error {
	if len(src) < 2 {
		return errMalformed
	}
	s, src := shape{width: int(src[0]), lead: int(src[1])}, src[2:]
	if !s.valid() || len(dst) < s.lead+s.width {
		return errMalformed
	}
	lead, words, trail := s.cut(dst)
	if len(src) < len(lead)+len(trail) {
		return errMalformed
	}
	src = src[copy(lead, src):]
	src = src[copy(trail, src):]

	bitmap, src, err := c.readPlane(src, bitmapSize(len(words)/s.width))
	if err != nil {
		return err
	}
	clear(words)
	c.offsets = markedOffsets(c.offsets, bitmap, s.width)
	if len(c.offsets) > 0 {
		if last := c.offsets[len(c.offsets)-1]; int(last) >= len(words) {
			return errMalformed
		}
		for i := range s.width {
			var plane []byte
			if plane, src, err = c.readPlane(src, len(c.offsets)); err != nil {
				return err
			}
			scatter(words[i:], plane, c.offsets)
		}
	}
	if len(src) > 0 {
		return errMalformed
	}
	return nil
}

// gather is not inlined because its loop would then run short of registers.
//
//go:noinline
func gather(plane, words []byte, offsets []uint16) {
	plane = plane[:len(offsets)]
	for i, at := range offsets {
		plane[i] = words[at]
	}
}

func scatter(words, plane []byte, offsets []uint16) {
	plane = plane[:len(offsets)]
	for i, at := range offsets {
		words[at] = plane[i]
	}
}
