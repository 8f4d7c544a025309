package compress

import "math/bits"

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
