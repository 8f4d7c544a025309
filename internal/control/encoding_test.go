package control

import (
	"bytes"
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type sample struct {
	Number uint64
	Text   string
	Raw    []RawString
	Bytes  []byte
}

func TestOnlyAPlainStringLosesBytesThatAreNotUTF8(t *testing.T) {
	sent := sample{math.MaxUint64, "<\xff>", []RawString{"<\xff>", ""}, []byte("\x00\xff")}
	var got sample
	require.NoError(t, Decode(Encode(sent), &got))
	sent.Text = "<\ufffd>"
	assert.Equal(t, sent, got)
}

func TestAFrameIsHeldToItsLimit(t *testing.T) {
	sent := sample{Text: "text"}
	limit := len(Encode(sent))
	var stream bytes.Buffer
	require.ErrorIs(t, WriteFrame(&stream, sent, limit-1), ErrFrameTooLong)
	require.Error(t, WriteFrame(&stream, math.NaN(), limit))
	require.NoError(t, WriteFrame(&stream, sent, limit))
	frame := EncodeFrame(sent)
	require.Equal(t, frame, stream.Bytes())

	var got sample
	require.ErrorIs(t, ReadFrame(bytes.NewReader(frame), &got, limit-1), ErrFrameTooLong)
	for end := 1; end < len(frame); end++ {
		require.ErrorIs(t, ReadFrame(bytes.NewReader(frame[:end]), &got, limit), io.ErrUnexpectedEOF)
	}
	stream.Write(frame)
	for range 2 {
		require.NoError(t, ReadFrame(&stream, &got, limit))
		assert.Equal(t, sent, got)
	}
	assert.Equal(t, io.EOF, ReadFrame(&stream, &got, limit))
}
