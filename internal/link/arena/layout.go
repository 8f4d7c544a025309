// Package arena is memory that one rank writes and the other ranks of its host read. A message for many is written once,
// and announced by one flag.
//
// It is a ring of cells and a ring of bulk bytes. A cell names its readers, and holds a short message or says where a longer
// one is. Each reader tells how far it has got, so one that is sent nothing holds nothing up. The writer never waits:
// if there is no room, its caller sends the message another way. As in package ring, all ordering rests on sync/atomic.
package arena

import (
	"errors"
	"math/bits"
	"sync/atomic"
	"unsafe"
)

const (
	// Seats is how many ranks of a host can read arenas.
	Seats = 128
	// MaxBytes is the most that one message holds, for all its readers together.
	MaxBytes = bulkSize / 4
	// Size is the memory of an arena.
	Size = int(unsafe.Sizeof(segment{}))

	cells     = 256
	bulkSize  = 1 << 20
	line      = 64
	page      = 4 << 10
	maxInline = 72
	// rewriting marks the number of a cell whose readers are being changed.
	rewriting = 1 << 63
)

// ErrCorrupt means that an arena holds something that no Writer wrote.
var ErrCorrupt = errors.New("the shared arena is corrupt")

// An Envelope says what a message is for. The arena only carries it.
type Envelope struct {
	Comm, Key   uint64
	Fingerprint uint32
	Ordinal     uint16
}

type segment struct {
	joined   sharedSet     // the readers that have opened it
	sleeping sharedSet     // those that want to hear of their next message
	epoch    atomic.Uint64 // of loans
	token    uint64
	tokenAt  atomic.Uint64 // where the writer has that
	_        [page - 2*unsafe.Sizeof(sharedSet{}) - 24]byte
	// Each reader has a pair of lines, since a CPU fetches those together.
	readers [Seats]struct {
		released atomic.Uint64 // it needs no message before this one
		_        [2*line - 8]byte
	}
	cells [cells]cell
	bulk  [bulkSize]byte
}

// A cell is two cache lines. Messages are numbered from 1, and a rank that is not among the readers looks only at the atomic fields.
type cell struct {
	number      atomic.Uint64
	readers     sharedSet
	comm, key   uint64
	fingerprint uint32
	ordinal     uint16
	scattered   bool   // each reader has a piece of its own, in the order of their seats
	at, size    uint32 // of the data in the bulk ring, and of a piece
	inline      [maxInline]byte
}

// data returns the memory of a message with so many bytes, or nil if that is out of bounds.
func (s *segment) data(c *cell, bytes int) []byte {
	if bytes <= maxInline {
		return c.inline[:bytes]
	}
	if at := int(c.at); at+bytes <= bulkSize {
		return s.bulk[at:][:bytes]
	}
	return nil
}

// A Set is some of the seats.
type Set [Seats / 64]uint64

// Add puts a seat into the set.
func (s *Set) Add(seat int) { s[seat/64] |= 1 << (seat % 64) }

// Has reports whether a seat is in the set.
func (s *Set) Has(seat int) bool { return s[seat/64]>>(seat%64)&1 != 0 }

// All yields the seats in order.
func (s Set) All(yield func(seat int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

// below counts the seats before one.
func (s *Set) below(seat int) int {
	if seat < 64 {
		return bits.OnesCount64(s[0] & (1<<seat - 1))
	}
	return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]&(1<<(seat-64)-1))
}

func (s Set) and(other Set) Set { return Set{s[0] & other[0], s[1] & other[1]} }

type sharedSet [len(Set{})]atomic.Uint64

func (s *sharedSet) load() Set       { return Set{s[0].Load(), s[1].Load()} }
func (s *sharedSet) add(seat int)    { s[seat/64].Or(1 << (seat % 64)) }
func (s *sharedSet) remove(seat int) { s[seat/64].And(^uint64(1 << (seat % 64))) }
