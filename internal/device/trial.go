package device

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/ptx"
)

// A path that connects may still be unable to move data, or move the wrong data. So before the ranks take one,
// they make a trial: they send each other samples, and check the sums.

// sampleLength is the number of elements, which fit into the shortest slot.
const sampleLength = slotAlign / 4

// sample returns an element of a rank's sample. It is small, so that sums are exact in any order.
func sample(rank, i int) float32 { return float32(1 + (rank+i)%7) }

// prepareTrial compiles the kernel, and puts this rank's sample into the result's slot.
// It clears the other slots, which may hold the samples of an earlier trial.
func (ws *workspace) prepareTrial(rank int) (err error) {
	sum, _ := ptx.For(kernel.Sum, element.Of[float32]())
	if ws.sum, err = ws.device.kernel(sum); err != nil {
		return err
	}
	own := make([]float32, sampleLength)
	for i := range own {
		own[i] = sample(rank, i)
	}
	ws.queue.zero(ws.memory)
	if err := ws.queue.wait(); err != nil {
		return err
	}
	return ws.device.upload(context.Background(), ws.sampleIn(ws.memory, ws.ranks), element.Bytes(own), func() {})
}

// sampleIn returns the part of a slot that a trial uses.
func (ws *workspace) sampleIn(memory []byte, slot int) []byte {
	return ws.slot(memory, slot)[:slotAlign]
}

// checkFold checks that a kernel makes the first n slots into the sum of the samples of n ranks, from first on.
func (ws *workspace) checkFold(first, n int) error {
	ws.fold(ws.sum, n, slotAlign)
	return ws.checkResult(first, n)
}

// checkResult checks that the result's slot holds the sum of the samples of n ranks, from first on.
func (ws *workspace) checkResult(first, n int) error {
	got := make([]float32, sampleLength)
	err := ws.queue.wait()
	if err == nil {
		err = ws.device.download(context.Background(), element.Bytes(got), ws.sampleIn(ws.memory, ws.ranks), func() {})
	}
	for i := 0; i < len(got) && err == nil; i++ {
		var want float32
		for rank := first; rank < first+n; rank++ {
			want += sample(rank, i)
		}
		if got[i] != want {
			err = fmt.Errorf("the data is wrong: element %d of a sum is %v, not %v", i, got[i], want)
		}
	}
	return err
}

func inTrial(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("a trial of the path failed: %w", err)
}
