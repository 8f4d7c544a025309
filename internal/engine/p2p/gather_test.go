package p2p

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/span"
)

func TestAScatteredSendSurvivesAnyCuttingAndBeingForgotten(t *testing.T) {
	for _, most := range []int{7, headerSize, 1000, 3 * minPiece, 100 * minPiece} {
		for _, forgetAfter := range []int{0, 1, 2, 5, 9, -1} {
			var pieces [][]byte
			for i, n := range []int{3, 0, minPiece - 1, minPiece, 2*minPiece + 5, 1, 2, 2 * minPiece} {
				pieces = append(pieces, bytes.Repeat([]byte{byte(i), 10, 11, 12, 13}, n)[:n])
			}
			want := bytes.Join(pieces, nil)
			want = want[:len(want)-minPiece/2] // the message ends within a piece
			link, r := &pipe{most: most}, &Request{Buf: make([]byte, len(want))}
			r.Gather = &Gather{Span: span.Across(pieces[0], pieces[1:], len(want))}
			c := &conn{link: link, body: r.Buf, sender: r}
			c.head = c.encode(header{kind: frameEager}, 0, 0)
			total := 0
			for writes := 0; c.writing(); writes++ {
				if writes == forgetAfter {
					c.forget(r)
					for _, piece := range append(pieces, r.Buf) {
						clear(piece)
					}
				}
				n, err := c.write()
				require.NoError(t, err)
				total += n
			}
			require.True(t, bytes.Equal(want, link.data[headerSize:]), "%d bytes a write, forgotten after %d", most, forgetAfter)
			require.Len(t, link.data, total)
		}
	}
}
