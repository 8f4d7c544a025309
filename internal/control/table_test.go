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

// decodeTable reads the frame of a table as a session does.
func decodeTable(frame []byte, size int) ([][]byte, error) {
	msg, err := readMessage(bytes.NewReader(frame), maxTableFrame(size))
	if err != nil {
		return nil, err
	}
	return msg.Table.cards(size)
}

func tableFrame(t *table) []byte { return message{Kind: kindTable, Table: t}.frame() }

func TestTableIsCompressedOnlyWhenThatHelps(t *testing.T) {
	noise := make([]byte, MaxCard)
	rand.Read(noise)
	for _, cards := range [][][]byte{{noise}, {noise, {}}, slices.Repeat([][]byte{[]byte("one of many like cards")}, 1000)} {
		table := newTable(cards)
		assert.Equal(t, len(cards) == 1000, table.Compressed)
		decoded, err := decodeTable(tableFrame(table), len(cards))
		require.NoError(t, err)
		assert.Equal(t, cards, decoded)
	}
}

func TestBadTablesAreRefused(t *testing.T) {
	for name, table := range map[string]*table{
		"missing":         nil,
		"too few cards":   {},
		"negative length": {Lengths: []int{-1}},
		"short card":      {Lengths: []int{2}, Cards: []byte{1}},
		"long card":       {Lengths: []int{MaxCard + 1}, Cards: make([]byte, MaxCard+1)},
		"extra bytes":     {Lengths: []int{0}, Cards: []byte{1}},
		"damaged":         {Lengths: []int{1}, Cards: []byte{1}, Compressed: true},
		"claims 1 GiB":    {Lengths: []int{0}, Cards: binary.AppendUvarint(nil, 1<<30), Compressed: true},
	} {
		_, err := decodeTable(tableFrame(table), 1)
		require.ErrorIs(t, err, errBadTable, name)
	}
}

func FuzzTable(f *testing.F) {
	f.Add(tableFrame(newTable([][]byte{{1}, {2, 3}})), uint8(2))
	f.Add(tableFrame(newTable([][]byte{make([]byte, MaxCard)})), uint8(1))
	f.Fuzz(func(t *testing.T, frame []byte, size uint8) {
		if cards, err := decodeTable(frame, int(size)); err == nil {
			again, err := decodeTable(tableFrame(newTable(cards)), int(size))
			require.NoError(t, err)
			require.True(t, slices.EqualFunc(cards, again, bytes.Equal))
		}
	})
}
