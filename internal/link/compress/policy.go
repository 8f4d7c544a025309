package compress

// maxSkip is the most bytes that go by before a method that failed, or lost to the other, is tried again.
const maxSkip = 1 << 20

// A policy decides which of a link's blocks to compress, and how, from how the last ones fared.
type policy struct {
	skip     int // bytes to send uncompressed before the next attempt
	lastSkip int // doubles with each failure in a row
	s2Skip   int // bytes for which s2 is not tried on blocks with zeros to drop
}

func firstBlock(data []byte) []byte { return data[:min(len(data), maxBlock)] }

// worthwhile reports whether a saving pays for decoding.
func worthwhile(packed, plain int) bool { return packed <= plain-plain/8 }

// wants reports whether to try to compress block. Sampling is cheap, so a block of mostly zeros is tried even during a skip.
func (p *policy) wants(block []byte) bool {
	if len(block) < minBlock {
		return false
	}
	if p.skip <= 0 {
		return true
	}
	s := sampleOf(block)
	return s.nonzeroBytes() <= sampleSize/2
}

// pass returns how much of data goes uncompressed, given that its first block does.
func (p *policy) pass(data []byte) (n int) {
	for {
		passed := len(firstBlock(data[n:]))
		n, p.skip = n+passed, max(p.skip-passed, 0)
		if n == len(data) || p.wants(firstBlock(data[n:])) {
			return n
		}
	}
}

// pack returns block compressed in c's memory, or nil if that saves too little.
func (p *policy) pack(c *coder, block []byte) []byte {
	packed := p.smallest(c, block)
	if !worthwhile(len(packed), len(block)) {
		p.lastSkip = min(max(2*p.lastSkip, len(block)), maxSkip)
		p.skip = p.lastSkip
		return nil
	}
	p.skip, p.lastSkip = 0, 0
	return addChecksum(packed)
}

// smallest runs the methods that may do best on block, most often just one.
func (p *policy) smallest(c *coder, block []byte) []byte {
	s := sampleOf(block)
	shape, estimate := s.bestShape()
	if !worthwhile(estimate, sampleSize) {
		return c.packS2(block)
	}
	// s2 decodes a long run of zeros a byte at a time.
	if p.s2Skip > 0 || s.nonzeroBytes() == 0 {
		p.s2Skip = max(p.s2Skip-len(block), 0)
		return c.packSparse(block, shape)
	}
	matched := c.packS2(block)
	if len(matched) <= len(block)*estimate/sampleSize/4 {
		return matched // Huffman coding seldom gains that much
	}
	sparse := c.packSparse(block, shape)
	if len(matched) < len(sparse) {
		return matched
	}
	p.s2Skip = maxSkip
	return sparse
}
