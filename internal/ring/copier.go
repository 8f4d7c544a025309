package ring

import (
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/sys"
)

const (
	// minStreamed is the shortest piece for which streaming can pay.
	minStreamed = 4 << 10
	// trialEvery is how many pieces go by between trials.
	trialEvery = 64
	// streamHandicap is how clearly streaming must win, because it also makes the reader go to memory.
	streamHandicap = 1.25
)

// A copier fills the bulk ring in the faster of two ways. If the two cores share a cache, ordinary stores win.
// If they do not, as across sockets or chiplets, taking each line from the reader's cache costs twice as much as
// streaming it through memory. Threads move and a virtual machine hides its layout, so it times both now and then.
type copier struct {
	pieces    uint
	streaming bool
	leaning   bool // how the last trial came out
	fence     atomic.Uint32
	perByte   [2]float32 // nanoseconds in this trial, ordinary and streaming
}

func (c *copier) copy(dst, src []byte) {
	if len(src) < minStreamed || !sys.CanStream() {
		copy(dst, src)
		return
	}
	c.pieces++
	turn := c.pieces % trialEvery
	if turn >= 2 {
		fill(dst, src, c.streaming)
		return
	}
	start := time.Now()
	fill(dst, src, turn == 1)
	c.fence.Store(0) // waits for the stores, as publishing them will
	c.perByte[turn] = float32(time.Since(start)) / float32(len(src))
	if turn == 1 {
		c.judge()
	}
}

// judge changes ways when two trials in a row say so, since an interrupt can spoil one.
func (c *copier) judge() {
	better := c.perByte[1]*streamHandicap < c.perByte[0]
	if better == c.leaning {
		c.streaming = better
	}
	c.leaning = better
}

func fill(dst, src []byte, streaming bool) {
	if streaming {
		sys.Stream(dst, src)
	} else {
		copy(dst, src)
	}
}
