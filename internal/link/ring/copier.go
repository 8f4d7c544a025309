package ring

import (
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
)

const (
	// minStreamed is the shortest piece for which streaming can pay.
	minStreamed = 4 << 10
	// maxTried is the most that is copied to time one way. The wrong way can take several times as long.
	maxTried = 32 << 10
	// So many bytes go by between trials: the more, the longer their outcome has stayed the same.
	minRespite, maxRespite = 256 << 10, 8 << 20
	// streamHandicap is how clearly streaming must win, because it also makes the reader go to memory.
	streamHandicap = 1.25
)

// A Copier fills memory that another core will read, in the faster of two ways. If the two cores share a cache, ordinary stores win.
// If they do not, as across sockets or chiplets, taking each line from the reader's cache costs twice as much as
// streaming it through memory. Threads move and a virtual machine hides its layout, so it times both now and then.
type Copier struct {
	streaming bool
	leaning   bool // how the last trial came out
	turn      int  // the way that is timed next
	respite   int
	untried   int // bytes still to go before the next trial
	fence     atomic.Uint32
	perByte   [2]float32 // nanoseconds in this trial, ordinary and streaming
}

// Copy copies src to dst, which is at least as long.
func (c *Copier) Copy(dst, src []byte) {
	if len(src) < minStreamed || !sys.CanStream() {
		copy(dst, src)
		return
	}
	if c.untried <= 0 {
		n := min(len(src), maxTried)
		c.try(dst, src[:n])
		dst, src = dst[n:], src[n:]
	}
	c.untried -= len(src)
	fill(dst, src, c.streaming)
}

func (c *Copier) try(dst, src []byte) {
	start := time.Now()
	fill(dst, src, c.turn == 1)
	c.fence.Store(0) // waits for the stores, as publishing them will
	c.perByte[c.turn] = float32(time.Since(start)) / float32(len(src))
	c.turn = 1 - c.turn
	if c.turn == 0 {
		c.judge()
	}
}

// judge changes ways when two trials in a row say so, since an interrupt can spoil one.
func (c *Copier) judge() {
	better := c.perByte[1]*streamHandicap < c.perByte[0]
	if better != c.streaming {
		c.respite = 0
	}
	if better == c.leaning {
		c.streaming = better
	}
	c.leaning, c.respite = better, min(max(2*c.respite, minRespite), maxRespite)
	c.untried = c.respite
}

func fill(dst, src []byte, streaming bool) {
	if streaming {
		sys.Stream(dst, src)
	} else {
		copy(dst, src)
	}
}
