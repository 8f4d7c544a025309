package control

import (
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A table holds the cards of all ranks. The service encodes it once, and queues the same frame for every rank.
// Cards are much alike, so they are joined and compressed before JSON sees them. That keeps a large table quick to send and to decode.
type table struct {
	Lengths    []int  // by rank
	Cards      []byte // one after another
	Compressed bool   // Cards is an S2 block
}

const compressFrom = 4 << 10

var errBadTable = errors.New("the service sent a malformed rank table")

// maxTableFrame is the limit for the frame of a job's table.
func maxTableFrame(size int) int { return size * maxFrame }

// newTable compresses the cards only if that makes them shorter.
func newTable(cards [][]byte) *table {
	t := &table{Lengths: make([]int, len(cards)), Cards: slices.Concat(cards...)}
	for rank, card := range cards {
		t.Lengths[rank] = len(card)
	}
	if len(t.Cards) >= compressFrom {
		if packed := s2.Encode(nil, t.Cards); len(packed) < len(t.Cards) {
			t.Cards, t.Compressed = packed, true
		}
	}
	return t
}

// cards checks and unpacks the table of a job of size ranks. The table may be nil.
func (t *table) cards(size int) ([][]byte, error) {
	if t == nil || len(t.Lengths) != size {
		return nil, errBadTable
	}
	rest := t.Cards
	if t.Compressed {
		length, err := s2.DecodedLen(rest)
		if err != nil || length > size*MaxCard {
			return nil, errBadTable
		}
		if rest, err = s2.Decode(nil, rest); err != nil {
			return nil, errBadTable
		}
	}
	cards := make([][]byte, size)
	for rank, n := range t.Lengths {
		if n < 0 || n > min(len(rest), MaxCard) {
			return nil, errBadTable
		}
		cards[rank], rest = rest[:n:n], rest[n:]
	}
	if len(rest) > 0 {
		return nil, errBadTable
	}
	return cards, nil
}
