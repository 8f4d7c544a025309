package compress

import "math/bits"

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

const (
	samplePieces = 16
	sampleSize   = 64 * samplePieces // at most minBlock
)

// A sample has a bit for each byte of some pieces of a block, set if the byte is not zero.
type sample [samplePieces]uint64

func sampleOf(block []byte) (s sample) {
	// Every piece starts at the same place in a word, and in a long block they do not all start rows of 2^n bytes.
	stride := (len(block) - 64) / (samplePieces - 1) &^ (maxWidth - 1)
	for i := range s {
		s[i] = lanesOf[1].mark(block[i*stride:][:64])
	}
	return s
}

func (s *sample) nonzeroBytes() (n int) {
	for _, piece := range s {
		n += bits.OnesCount64(piece)
	}
	return n
}

// bestShape returns the shape that leaves least of the sample, and how many bytes that is before Huffman coding.
// A link knows neither the type of the data nor where its elements start.
func (s *sample) bestShape() (best shape, size int) {
	best, size = shape{width: 1}, sampleSize/8+s.nonzeroBytes()
	words := *s // a bit is set if a word that started at its byte would not be zero
	for width := 2; width <= maxWidth; width *= 2 {
		for i, piece := range words {
			words[i] |= bits.RotateLeft64(piece, -width/2)
		}
		starts := ^uint64(0) / (1<<width - 1)
		for lead := range width {
			left := sampleSize / width / 8
			for _, piece := range words {
				left += width * bits.OnesCount64(piece&(starts<<lead))
			}
			if left < size {
				best, size = shape{width, lead}, left
			}
		}
	}
	return best, size
}
