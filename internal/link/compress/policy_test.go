package compress

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAShortWriteGainsOnlyAHeader(t *testing.T) {
	w, head, body := newWire(), noise(24), make([]byte, minBlock-1)
	write(t, Wrap(w), head, body)
	assert.Equal(t, append(append(appendHeader(nil, frameRun, 24+len(body)), head...), body...), w.bytes)
	assert.Equal(t, 1, w.writes)
}

func TestNoiseIsTriedSeldomAndPassedInLongRuns(t *testing.T) {
	w, data := newWire(), noise(maxSkip)
	link := Wrap(w)
	for range 2 {
		write(t, link, nil, data)
	}
	w.bytes, w.writes = nil, 0
	for range 4 {
		write(t, link, nil, data)
	}
	// Each attempt ends a run, and so does each write.
	assert.LessOrEqual(t, w.writes, 8)
	assert.Len(t, w.bytes, 4*len(data)+w.writes*headerSize)
}

func TestCompressionResumes(t *testing.T) {
	random, sparse := noise(3*maxSkip+maxBlock), float32s.scattered(2*maxSkip, 0.1)
	for name, c := range map[string]struct {
		before, after []byte
		delay         int
	}{
		"zeros after noise":     {random, sparse, 0},
		"text after noise":      {random, text(2 * maxSkip), maxSkip},
		"zeros after repeats":   {counting(maxSkip, 1000), sparse, 0},
		"repeats after zeros":   {sparse, counting(2*maxSkip, 1000), maxSkip},
		"zeros after all zeros": {make([]byte, maxSkip), sparse, 0},
	} {
		alone := len(encode(t, c.after[c.delay:]))
		late := len(encode(t, c.before, c.after)) - len(encode(t, c.before, c.after[:c.delay]))
		assert.LessOrEqual(t, late, alone+alone/50, name)
	}
}

func TestZerosAreFoundAmongNoiseInOneWrite(t *testing.T) {
	data := bytes.Repeat(append(noise(3*maxBlock), make([]byte, maxBlock)...), 8)
	require.InDelta(t, 4.0/3, ratioOf(t, data), 0.01)
}
