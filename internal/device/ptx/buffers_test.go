package ptx

import "bytes"

// None of these fits in 32 bits, and none is aligned to more than a vector.
const (
	dstAddress   = 1<<60 + Vector
	srcAddress   = 1<<40 + Vector
	sourceStride = 1<<33 + Vector
)

// buffers is the memory of one launch: sources that can only be read, and a result that can be written once.
type buffers struct {
	sources [][]byte
	dst     []byte
	written map[uint64]bool
}

func newBuffers(sources [][]byte) *buffers {
	return &buffers{sources, bytes.Repeat([]byte{0xa5}, len(sources[0])), map[uint64]bool{}}
}

func (b *buffers) readable(address uint64) []byte {
	rank, offset := (address-srcAddress)/sourceStride, (address-srcAddress)%sourceStride
	if rank >= uint64(len(b.sources)) || offset >= uint64(len(b.dst)) {
		return nil
	}
	return b.sources[rank][offset:][:accessBytes]
}

func (b *buffers) writable(address uint64) []byte {
	offset := address - dstAddress
	if offset >= uint64(len(b.dst)) || b.written[offset] {
		return nil
	}
	b.written[offset] = true
	return b.dst[offset:][:accessBytes]
}

// accessLog is memory of any size, which notes the addresses that are used.
type accessLog struct{ loads, stores []uint64 }

func (l *accessLog) readable(address uint64) []byte {
	l.loads = append(l.loads, address)
	return make([]byte, accessBytes)
}

func (l *accessLog) writable(address uint64) []byte {
	l.stores = append(l.stores, address)
	return make([]byte, accessBytes)
}
