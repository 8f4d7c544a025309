package compress

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadHeadersFailBeforeAnythingIsReserved(t *testing.T) {
	for name, header := range map[string][]byte{
		"unknown kind":   appendHeader(nil, frameBlock+1, 10),
		"empty run":      appendHeader(nil, frameRun, 0),
		"block too long": appendHeader(nil, frameBlock, maxBlock+1),
		"only a prefix":  appendHeader(nil, frameBlock, blockPrefix),
	} {
		link := Wrap(&wire{bytes: append(header, encode(t, text(100))...)}).(*compressedLink)
		for range 2 {
			lent, err := link.Peek(1)
			require.ErrorIs(t, err, errDamaged, name)
			assert.Empty(t, lent, name)
		}
		assert.Zero(t, link.packed, name)
	}
}

func TestDamageAnywhereInABlockIsAnError(t *testing.T) {
	for _, data := range [][]byte{text(2 * minBlock), float32s.scattered(4*minBlock, 0.2)} {
		stream := encode(t, data)
		for at := range stream {
			damaged := slices.Clone(stream)
			damaged[at] ^= 1 << (at % 8)
			got, err := decode(damaged)
			require.Error(t, err, "byte %d", at)
			require.Empty(t, got)
		}
		for cut := headerSize; cut < len(stream); cut++ {
			_, err := decode(stream[:cut])
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}
	}
}

// FuzzStream checks that Peek and Read agree on any input.
func FuzzStream(f *testing.F) {
	for _, set := range datasets(2 * minBlock) {
		f.Add(encode(f, set.data, set.data[:10], set.data))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		read, readErr := decode(stream)
		link := Wrap(&wire{bytes: stream})
		for {
			lent, err := link.Peek(1)
			if len(lent) == 0 {
				require.Empty(t, read)
				require.Error(t, err)
				require.Equal(t, readErr == nil, err == io.EOF) //nolint:errorlint // as io.ReadAll compares
				return
			}
			require.True(t, bytes.HasPrefix(read, lent))
			read = read[len(lent):]
			link.Discard(len(lent))
		}
	})
}
