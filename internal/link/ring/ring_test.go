package ring

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func pipe(bulk int) (a, b *End) {
	mem := make([]byte, sizeFor(bulk))
	return NewEnd(mem, 0, func() {}), NewEnd(mem, 1, func() {})
}

func TestBehavesAsAQueueOfBytesWhenPositionsWrap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{minBulk, minSpacious}).Draw(t, "size")
		a, b := pipe(size)
		cells, bulk := uint32(math.MaxUint32-5), uint32(math.MaxUint32-100*line+1)
		for _, l := range []*lane{&a.out, &b.in} {
			l.cellPos, l.cellsConsumed, l.bulkPos, l.bulkConsumed = cells, cells, bulk, bulk
			l.consumed.Store(uint64(cells)<<32 | uint64(bulk))
		}
		// As if the ring had gone round before.
		for i := range uint32(len(a.out.cells)) {
			at := cells - 1 - i
			a.out.cells[at&uint32(len(a.out.cells)-1)].ready.Store(uint64(at+1)<<32 | 1)
		}
		a.copier.streaming = rapid.Bool().Draw(t, "streaming")

		var model bytes.Buffer
		next := byte(0)
		part := func(t *rapid.T) []byte {
			p := make([]byte, rapid.OneOf(rapid.IntRange(0, 70), rapid.IntRange(0, page), rapid.IntRange(0, 2*size)).Draw(t, "length"))
			for i := range p {
				next = next*5 + 1 + byte(i>>8)
				p[i] = next
			}
			return p
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				head, body := part(t), part(t)
				n, err := a.Write(head, body)
				require.NoError(t, err)
				require.False(t, n == 0 && model.Len() == 0 && len(head)+len(body) > 0, "an empty ring took nothing")
				model.Write(append(head, body...)[:n])
			},
			"read": func(t *rapid.T) {
				p := part(t)
				n, err := b.Read(p)
				require.NoError(t, err)
				require.Equal(t, min(len(p), model.Len()) > 0, n > 0)
				require.True(t, bytes.Equal(model.Next(n), p[:n]))
			},
		})
	})
}

func TestAGapThatReachesUnreadBytesLeavesRoomForShortWrites(t *testing.T) {
	a, b := pipe(minSpacious)
	write := func(n int) int {
		n, err := a.Write(nil, bytes.Repeat([]byte{1}, n))
		require.NoError(t, err)
		return n
	}
	// The reader returns space up to the middle of a page.
	for i := range len(a.out.cells) / 4 {
		length := maxInline
		if i < 2 {
			length = minSpaced - line
		}
		_, err := b.Read(make([]byte, write(length)))
		require.NoError(t, err)
	}
	write(2 * minSpacious)
	require.Greater(t, int(a.out.bulkPos-a.out.bulkConsumed), minSpacious)
	assert.Zero(t, write(minSpaced))
	assert.Equal(t, maxInline, write(maxInline))
}

func TestACorruptCellIsAnError(t *testing.T) {
	for _, lengths := range []uint64{0, maxInline + 1, (minBulk + 1) << 8} {
		a, b := pipe(minBulk)
		a.out.cells[0].ready.Store(1<<32 | lengths)
		_, err := b.Peek(1)
		require.ErrorIs(t, err, ErrCorrupt)
	}
}

func TestRingsShrinkAsJobsGrow(t *testing.T) {
	for ranks, bulk := range map[int]int{1: 1 << 20, 4: 1 << 20, 5: 512 << 10, 128: 32 << 10, 1 << 16: 16 << 10} {
		assert.Equal(t, sizeFor(bulk), Size(ranks), "%d ranks", ranks)
		assert.True(t, ValidSize(Size(ranks)))
		assert.False(t, ValidSize(Size(ranks)+line))
	}
}

func TestTheCopierChangesWaysAfterTwoTrials(t *testing.T) {
	var c Copier
	slow, even := [2]float32{3, 1}, [2]float32{1.1, 1}
	var ways []bool
	for _, c.perByte = range [][2]float32{slow, even, slow, slow, even, slow, even, even} {
		c.judge()
		ways = append(ways, c.streaming)
	}
	assert.Equal(t, []bool{false, false, false, true, true, true, true, false}, ways)
}

func TestTrialsGrowRarerUntilOneDisagrees(t *testing.T) {
	c := Copier{perByte: [2]float32{1, 1}}
	var respites []int
	for range 7 {
		c.judge()
		respites = append(respites, c.untried>>10)
	}
	c.perByte[0] = 3
	c.judge()
	assert.Equal(t, []int{256, 512, 1024, 2048, 4096, 8192, 8192, 256}, append(respites, c.untried>>10))
}
