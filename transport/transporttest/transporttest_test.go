package transporttest

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

type greedyPeek struct{ transport.Link }

func (greedyPeek) Discard(int) {}

func (l greedyPeek) Peek(want int) ([]byte, error) {
	lent, err := l.Link.Peek(want)
	l.Link.Discard(len(lent))
	return lent, err
}

type swapsParts struct{ transport.Link }

func (l swapsParts) Write(head, body []byte) (int, error) { return l.Link.Write(body, head) }

type neverWakes struct{ transport.Link }

func (neverWakes) Watch(*transport.Waiter, bool) {}

type neverWakesWriter struct{ transport.Link }

func (l neverWakesWriter) Watch(w *transport.Waiter, _ bool) { l.Link.Watch(w, false) }

type closesSilently struct{ transport.Link }

func (closesSilently) Close(context.Context) error { return nil }

func TestTheSuiteCatchesBrokenLinks(t *testing.T) {
	for name, wrap := range map[string]func(transport.Link) transport.Link{
		"bytes arrive whole and in order both ways":           func(l transport.Link) transport.Link { return swapsParts{l} },
		"peeking consumes nothing":                            func(l transport.Link) transport.Link { return greedyPeek{l} },
		"a reader is woken every time":                        func(l transport.Link) transport.Link { return neverWakes{l} },
		"a full link takes nothing and then wakes its writer": func(l transport.Link) transport.Link { return neverWakesWriter{l} },
		"a close wakes the peer and fails its writes":         func(l transport.Link) transport.Link { return closesSilently{l} },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i := slices.IndexFunc(rules, func(r rule) bool { return r.name == name })
				require.GreaterOrEqual(t, i, 0)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				assert.Error(t, rules[i].run(ctx, linktest.Wrap(inproc.New(), wrap)))
			})
		})
	}
}
