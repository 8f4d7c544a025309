package p2p

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/transport"
)

// A pipe is a link that reads what it writes, and moves at most a few bytes at a time.
type pipe struct {
	transport.Link
	data []byte
	most int
}

func (p *pipe) Write(head, body []byte) (int, error) {
	n := min(len(head)+len(body), p.most)
	p.data = append(p.data, slices.Concat(head, body[:min(len(body), n)])[:n]...)
	return n, nil
}

func (p *pipe) Peek(int) ([]byte, error) { return p.data[:min(len(p.data), p.most)], nil }
func (p *pipe) Discard(n int)            { p.data = p.data[n:] }

func (p *pipe) Read(buf []byte) (int, error) {
	n := copy(buf, p.data[:min(len(p.data), p.most)])
	p.Discard(n)
	return n, nil
}

type handlerFunc func(h header, credit int)

func (f handlerFunc) onHeader(h header, credit int) error {
	f(h, credit)
	return nil
}

func TestAFrameSurvivesAnyCutting(t *testing.T) {
	for _, size := range []int{0, 5, minPadded + 1} {
		for _, most := range []int{1, 7, headerSize, 5000} {
			c := &conn{link: &pipe{most: most}}
			sent := header{frameEager, uint64(size), MessageKey(9, 3).In(2), Stamp{0xfeedface, 0x0302}}
			payload, r := bytes.Repeat([]byte("abcde"), size)[:size], &Request{Buf: make([]byte, size)}
			c.head, c.body = c.encode(sent, 77, size), payload
			for c.writing() {
				_, err := c.write()
				require.NoError(t, err)
			}
			for c.endFrame() == nil {
				n, err := c.read(handlerFunc(func(h header, credit int) {
					assert.Equal(t, []any{sent, 77}, []any{h, credit})
					c.expect(size, r, nil)
				}))
				require.NoError(t, err)
				require.Positive(t, n)
			}
			assert.Equal(t, payload, r.Buf)
			assert.False(t, c.reading())
		}
	}
}

func TestAForgottenSendsFrameGoesOnWithoutItsBuffer(t *testing.T) {
	link, r := &pipe{most: headerSize + 2}, &Request{Buf: []byte("hello")}
	c := &conn{link: link, body: r.Buf, sender: r}
	c.head = c.encode(header{kind: frameEager, size: 5}, 0, 5)
	_, _ = c.write()
	require.False(t, c.unsend(r))
	c.forget(r)
	clear(r.Buf)
	_, _ = c.write()
	assert.Equal(t, "hello", string(link.data[headerSize:]))
}
