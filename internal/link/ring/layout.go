// Package ring is a two-way byte pipe in memory that two goroutines or processes share.
//
// Each direction is a lane: a ring of cache-line cells and a ring of bulk bytes. A cell holds the ready flag and up to
// 56 bytes, so a small message costs the reader one cache miss. A longer one continues in the bulk ring, where the
// reader uses it in place. All ordering between the two ends rests on sync/atomic, whose stores release and whose
// loads acquire on arm64 too: bytes are written before their cell's flag, and read before their space is returned.
package ring

import (
	"math/bits"
	"sync/atomic"
	"unsafe"
)

const (
	line      = 64
	maxInline = line - 8

	minBulk = 16 << 10
	maxBulk = 1 << 20
	// bulkPerRank bounds the bulk rings that one rank fills if it talks to every other.
	bulkPerRank = 4 << 20
	// bulkPerCell is the bytes of bulk ring for each cell.
	bulkPerCell = 1 << 10
	// A write is published in pieces, so that the reader starts while the writer is still copying. Each costs a cache miss.
	piecesPerWrite, minPiece, maxPiece = 4, 16 << 10, 128 << 10
	// After a piece of minSpaced bytes, the reader's CPU fetches ahead to the end of the page, and takes from the writer
	// the lines that come next. Rings of minSpacious bytes can afford to leave those unused.
	minSpaced, minSpacious, page = 512, 256 << 10, 4 << 10
	// prefetched is how much of a piece is fetched while its cell is being read. The hardware takes over from there.
	prefetched = 1 << 10

	controlSize = int(unsafe.Sizeof(control{}))
)

// control is a lane's bookkeeping. The gaps keep the field that changes often from sharing a prefetched pair of lines.
type control struct {
	consumed     atomic.Uint64 // cells read << 32 | bulk bytes read
	_            [2*line - 8]byte
	readerAsleep atomic.Uint32
	writerAsleep atomic.Uint32
	closed       atomic.Uint32
	_            [2*line - 12]byte
}

type cell struct {
	ready  atomic.Uint64 // (index+1) << 32 | bulk length << 8 | inline length
	inline [maxInline]byte
}

// lane is one end's view of one direction. Positions count for ever and wrap at 2^32.
type lane struct {
	*control
	cells   []cell
	bulk    []byte
	cellPos uint32
	bulkPos uint32
	// The last value of consumed that this end read or wrote.
	cellsConsumed uint32
	bulkConsumed  uint32
}

// Size returns the bytes of memory for one pipe in a job of that many ranks.
func Size(ranks int) int {
	share := min(max(bulkPerRank/max(ranks, 1), minBulk), maxBulk)
	return sizeFor(1 << (bits.Len(uint(share)) - 1))
}

// ValidSize reports whether Size can return n.
func ValidSize(n int) bool {
	for bulk := minBulk; bulk <= maxBulk; bulk *= 2 {
		if n == sizeFor(bulk) {
			return true
		}
	}
	return false
}

func sizeFor(bulk int) int { return 2 * (controlSize + bulk/bulkPerCell*line + bulk) }

func newLane(mem []byte) lane {
	cells := (len(mem) - controlSize) / (bulkPerCell + line)
	return lane{
		control: (*control)(unsafe.Pointer(&mem[0])),
		cells:   unsafe.Slice((*cell)(unsafe.Pointer(&mem[controlSize])), cells),
		bulk:    mem[controlSize+cells*line:],
	}
}

func (l *lane) cell() *cell     { return &l.cells[l.cellPos&uint32(len(l.cells)-1)] }
func (l *lane) bulkOffset() int { return int(l.bulkPos) & (len(l.bulk) - 1) }

// skipBulk moves past a piece of n bytes. Every piece starts on a cache line.
func (l *lane) skipBulk(n int) {
	align := uint32(line)
	if n >= minSpaced && len(l.bulk) >= minSpacious {
		align = page
	}
	l.bulkPos = (l.bulkPos + uint32(n) + align - 1) &^ (align - 1)
}
