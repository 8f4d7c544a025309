package encrypt

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A tap records what is written, and alters the byte at an offset.
type tap struct {
	transport.Link
	seen  []byte
	alter int
}

func (l *tap) Write(head, body []byte) (int, error) {
	data := append(bytes.Clone(head), body...)
	if at := l.alter - len(l.seen); l.alter > 0 && 0 <= at && at < len(data) {
		data[at]++
	}
	n, err := l.Link.Write(nil, data)
	l.seen = append(l.seen, data[:n]...)
	return n, err
}

// send writes data in pieces of any length, through a ring that holds less than one, and closes the link.
func send(t *testing.T, wire *tap, secrets [2]string, data []byte) (arrived []byte, err error) {
	var far transport.Link
	wire.Link, far = heaplink.Pair(256)
	done := make(chan struct{})
	defer func() { <-done }()
	go func() {
		defer close(done)
		link, err := Handshake(t.Context(), wire, []byte(secrets[0]), true)
		if err != nil {
			linkio.Drop(wire)
			return
		}
		stream, random := linkio.New(t.Context(), link), rand.New(rand.NewPCG(1, 2))
		defer stream.Release()
		for n := 0; len(data) > 0 && err == nil; data = data[n:] {
			n, err = stream.Write(data[:min(len(data), 1+random.IntN(1<<random.IntN(19)))])
		}
		assert.NoError(t, link.Close(t.Context()))
	}()
	link, err := Handshake(t.Context(), far, []byte(secrets[1]), false)
	if err != nil {
		linkio.Drop(far)
		return nil, err
	}
	defer linkio.Drop(link)
	stream := linkio.New(t.Context(), link)
	defer stream.Release()
	for buf := make([]byte, 50_000); err == nil; {
		lent, _ := link.Peek(len(arrived) % 70_000)
		arrived = append(arrived, lent[:len(lent)/2]...)
		link.Discard(len(lent) / 2)
		var n int
		n, err = stream.Read(buf)
		arrived = append(arrived, buf[:n]...)
	}
	return arrived, err
}

var text = bytes.Repeat([]byte("a planted marker"), 100_000)

func TestAllArrivesAndNothingShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wire := new(tap)
		arrived, err := send(t, wire, [2]string{"hush", "hush"}, text)
		require.ErrorIs(t, err, io.EOF)
		assert.True(t, bytes.Equal(text, arrived))
		assert.False(t, bytes.Contains(wire.seen, []byte("marker")))
		assert.Less(t, len(wire.seen), len(text)*101/100)
	})
}

func TestAnAlteredByteEndsTheStreamBeforeIt(t *testing.T) {
	for _, at := range []int{10_000, 500_000} {
		synctest.Test(t, func(t *testing.T) {
			arrived, err := send(t, &tap{alter: at}, [2]string{"hush", "hush"}, text)
			require.NotErrorIs(t, err, io.EOF)
			assert.True(t, len(arrived) < at && bytes.HasPrefix(text, arrived))
		})
	}
}

func TestBothEndsNeedTheSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arrived, err := send(t, new(tap), [2]string{"guess", "hush"}, text)
		require.ErrorContains(t, err, "TLS handshake")
		assert.Empty(t, arrived)
	})
}
