package device

import (
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/internal/sched"
)

// A fabric carries bytes between the devices of a communicator, in the order of its workspace's queue.
// Lists are indexed by rank, and no entry is longer than a slot.
type fabric interface {
	// run does a whole collective, natively or by [direct.do], and returns when nothing touches the buffers.
	run(c *direct) error
	// collect puts out[j] into this rank's slot on rank j. The ranks below senders each send that many bytes to this one.
	collect(ex *execution, out [][]byte, senders, bytes int) error
	// release says that this rank has no more use for what it has collected.
	release(ex *execution) error
	// move puts out[j] into rank j's in[i], where i is this rank, and releases. With alike, all nonempty out[j] are the same memory.
	move(ex *execution, out, in [][]byte, alike bool) error
	// close also closes the workspace.
	close()
}

// maxAllAtOnce is the longest allreduce in which each rank combines all of the data, to save a step.
const maxAllAtOnce = 256 << 10

// direct is a collective that stays on the devices. Every reduction collects its operands on one rank and combines them
// there in rank order, so the fabric only moves bytes, and all ranks get the same bits.
type direct struct {
	*collective
	*commState
	kernel   ptx.Kernel
	function cuda.Function // the kernel, once compiled
}

// compile must come before do. It is apart because it synchronizes.
func (c *direct) compile() (err error) {
	if c.kind.Reduces() && c.longest > 0 {
		c.function, err = c.device.kernel(c.kernel)
	}
	return failed(err)
}

func (c *direct) do() (err error) {
	length, round := c.workspace.slotSize, c.moveRound
	switch {
	case c.kind == sched.Reduce || c.kind == sched.AllReduce && c.longest > min(maxAllAtOnce, length):
		length, round = length*c.Size, c.splitRound
	case c.kind.Reduces():
		round = c.foldRound
	}
	for i := 0; i < pieces(c.longest, length) && err == nil; i++ {
		err = round(i, length)
	}
	return err
}

// outgoing returns the i-th piece of what goes to each rank.
func (c *direct) outgoing(i, length int) [][]byte {
	out := make([][]byte, c.Size)
	for to := 0; to < c.Size && c.src != nil; to++ {
		switch {
		case c.kind == sched.Broadcast && to == c.root, c.kind == sched.Gather && to != c.root:
		case c.kind == sched.Scan && to < c.Rank, c.kind == sched.ExScan && to <= c.Rank:
		default:
			out[to] = piece(c.src[to%len(c.src)], i, length)
		}
	}
	return out
}

// moveRound is for the collectives that do not reduce.
func (c *direct) moveRound(i, length int) error {
	in := make([][]byte, c.Size)
	for from, block := range c.dst {
		if c.kind == sched.Broadcast || c.kind == sched.Scatter {
			from = c.root
		}
		in[from] = piece(block, i, length)
	}
	return c.fabric.move(c.execution, c.outgoing(i, length), in, c.kind != sched.Scatter && c.kind != sched.AllToAll)
}

// foldRound has each rank combine the operands of its own result.
func (c *direct) foldRound(i, length int) error {
	dst, senders := piece(c.dst[0], i, length), c.Size
	switch c.kind {
	case sched.Scan:
		senders = c.Rank + 1
	case sched.ExScan:
		senders = c.Rank
	}
	if err := c.fabric.collect(c.execution, c.outgoing(i, length), senders, len(dst)); err != nil {
		return err
	}
	if senders > 0 {
		c.workspace.queue.copy(dst, c.workspace.fold(c.function, senders, len(dst)))
	}
	return c.fabric.release(c.execution)
}

// splitRound has each rank combine a share of the data, and pass it to those that want the result.
func (c *direct) splitRound(i, length int) error {
	src := piece(c.src[0], i, length)
	share := pieces(len(src), c.Size*slotAlign) * slotAlign
	operands := cut(src, c.Size, share)
	own := len(operands[c.Rank])
	if err := c.fabric.collect(c.execution, operands, c.Size, own); err != nil {
		return err
	}
	result, out := c.workspace.fold(c.function, c.Size, own), make([][]byte, c.Size)
	for to := range out {
		if c.kind == sched.AllReduce || to == c.root {
			out[to] = result
		}
	}
	var dst []byte
	if c.dst != nil {
		dst = piece(c.dst[0], i, length)
	}
	return c.fabric.move(c.execution, out, cut(dst, c.Size, share), true)
}
