package control

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTableIsCompressedOnlyWhenThatHelps(t *testing.T) {
	noise := make([]byte, MaxCard)
	rand.Read(noise)
	for format, cards := range map[byte][][]byte{
		tablePlain:      {noise, {}},
		tableCompressed: slices.Repeat([][]byte{[]byte("one of many like cards")}, 1000),
	} {
		table := EncodeTable(cards)
		assert.Equal(t, format, table[0])
		decoded, err := decodeTable(table, len(cards))
		require.NoError(t, err)
		assert.Equal(t, cards, decoded)
	}
}

func TestBadTablesAreRefused(t *testing.T) {
	for name, table := range map[string][]byte{
		"empty":          nil,
		"unknown format": {9, 0, 0},
		"short card":     {tablePlain, 0, 2, 1},
		"extra bytes":    {tablePlain, 0, 0, 1},
		"claims 1 GiB":   binary.AppendUvarint([]byte{tableCompressed}, 1<<30),
	} {
		_, err := decodeTable(table, 1)
		require.ErrorIs(t, err, errBadTable, name)
	}
}

func FuzzTable(f *testing.F) {
	f.Add(EncodeTable([][]byte{{1}, {2, 3}}), uint8(2))
	f.Add(EncodeTable([][]byte{make([]byte, MaxCard)}), uint8(1))
	f.Fuzz(func(t *testing.T, table []byte, size uint8) {
		if cards, err := decodeTable(table, int(size)); err == nil {
			again, err := decodeTable(EncodeTable(cards), int(size))
			require.NoError(t, err)
			require.Equal(t, cards, again)
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(Message{Kind: KindJoin, Rank: 1, Size: 2, Body: []byte("card")}.Encode())
	f.Add(bytes.Repeat([]byte{0xff}, headerSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := ReadMessage(bytes.NewReader(data), MaxNote); err == nil {
			require.LessOrEqual(t, len(m.Body), MaxNote)
			require.True(t, bytes.HasPrefix(data, m.Encode()))
		}
	})
}
