package bench

import "github.com/tutti/tutti/internal/sched"

// wrong counts the elements of this rank's output that differ from the reference.
func (b *buffers[T, B]) wrong(s shape, dst []T, inPlace bool) (wrong int64) {
	rank := b.comm.Rank()
	if (b.kind == sched.Reduce || b.kind == sched.Gather) && rank != b.root {
		return 0
	}
	blocks := [][]T{dst}
	if b.gathers() {
		blocks = cut(s, rank, dst, sliceStore[T]{}.slice)
	}
	want := make([]T, min(len(dst), period))
	for block, got := range blocks {
		fill(want[:min(len(got), period)], b.reference(s, block, inPlace))
		for i := range got {
			if got[i] != want[i%period] {
				wrong++
			}
		}
	}
	return wrong
}

// reference returns what belongs at each index of a block of this rank's output.
func (b *buffers[T, B]) reference(s shape, block int, inPlace bool) func(i int) T {
	rank := b.comm.Rank()
	source, below := block, b.comm.Size()
	switch {
	case b.kind == sched.Broadcast || b.kind == sched.Scatter:
		source = b.root
	case b.name == sendRecv:
		source = b.left()
	case b.kind == sched.Scan:
		below = rank + 1
	case b.kind == sched.ExScan:
		below = rank
	}
	skip := 0 // elements of the input before the block that this rank gets
	if b.scatters() {
		skip, _ = s.block(source, rank)
	}
	switch {
	case !b.kind.Reduces():
		return func(i int) T { return b.input(source, skip+i) }
	case below > 0:
		return func(i int) T { return b.reduced(below, skip+i) }
	case inPlace: // an exscan must leave the first rank's output as it was
		return func(i int) T { return b.input(rank, i) }
	}
	return func(int) T { return b.unwritten }
}
