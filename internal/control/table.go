package control

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/s2"
)

// A table is a format byte and then, plain or compressed, each card after its 16-bit length.
const (
	tablePlain = iota
	tableCompressed
)

const compressFrom = 4 << 10

var errBadTable = errors.New("the service sent a malformed rank table")

// maxTable bounds the table of a job, compressed or not.
func maxTable(size int) int { return 1 + size*(2+MaxCard) }

// EncodeTable returns the table of these cards, compressed if that helps.
func EncodeTable(cards [][]byte) []byte {
	table := []byte{tablePlain}
	for _, card := range cards {
		table = append(binary.BigEndian.AppendUint16(table, uint16(len(card))), card...)
	}
	if len(table) >= compressFrom {
		if packed := s2.Encode(nil, table[1:]); 1+len(packed) < len(table) {
			return append([]byte{tableCompressed}, packed...)
		}
	}
	return table
}

func decodeTable(table []byte, size int) ([][]byte, error) {
	if len(table) == 0 || table[0] > tableCompressed {
		return nil, errBadTable
	}
	rest := table[1:]
	if table[0] == tableCompressed {
		length, err := s2.DecodedLen(rest)
		if err != nil || length > maxTable(size) {
			return nil, errBadTable
		}
		if rest, err = s2.Decode(nil, rest); err != nil {
			return nil, errBadTable
		}
	}
	cards := make([][]byte, size)
	for rank := range cards {
		if len(rest) < 2 {
			return nil, errBadTable
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		if end > min(len(rest), 2+MaxCard) {
			return nil, errBadTable
		}
		cards[rank], rest = rest[2:end:end], rest[end:]
	}
	if len(rest) > 0 {
		return nil, errBadTable
	}
	return cards, nil
}
