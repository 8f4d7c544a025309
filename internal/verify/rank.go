package verify

import (
	"fmt"

	"github.com/tutti/tutti/internal/sched"
)

// A rank is the memory and the progress of one schedule.
type rank struct {
	number int
	steps  []sched.Step
	memory [sched.Scratch + 1][]cell

	state   []stepState
	first   int    // the first step that has not finished
	heardOf uint64 // the ranks whose start some finished step depends on
	sent    int
}

type cell struct {
	symbol
	writable bool
	// For checkOrder: steps, counted from 1.
	writer  int
	readers []int
}

type stepState struct {
	needs   int32
	done    bool
	partner int // of a send: the peer's receive
	heardOf uint64
}

// newRank lays out memory as a caller does, so in place two buffers really overlap.
func newRank(c Case, number int, schedule *sched.Schedule) *rank {
	r := &rank{number: number, steps: schedule.Steps, state: make([]stepState, len(schedule.Steps)), heardOf: 1 << number}
	for i, step := range r.steps {
		r.state[i] = stepState{needs: step.Needs, heardOf: r.heardOf}
	}
	inBlocks, outBlocks := c.Collective.Blocks(c.Size)
	in, out := make([]cell, inBlocks*c.Stride), make([]cell, outBlocks*c.Stride)
	switch {
	case c.Collective == sched.Broadcast:
		if in = nil; number == c.Root {
			in = out
		}
	case c.Collective == sched.Reduce && number != c.Root:
		out = nil
	case !c.inPlace(number):
	case inBlocks < outBlocks:
		in = out[number*c.Stride:][:c.Stride]
	case inBlocks > outBlocks:
		out = in[number*c.Stride:][:c.Stride]
	default:
		in = out
	}
	for i := range in {
		if i%c.Stride < c.Count {
			in[i].symbol = input(number, i)
		}
	}
	for i := range out {
		out[i].writable = i%c.Stride < c.Count && (c.Collective != sched.Broadcast || number != c.Root)
	}
	scratch := make([]cell, schedule.Scratch)
	for i := range scratch {
		scratch[i].writable = true
	}
	r.memory = [...][]cell{sched.In: in, sched.Out: out, sched.Scratch: scratch}
	return r
}

func (r *rank) cells(region sched.Region) []cell {
	return r.memory[region.Buf][region.Off : region.Off+region.Len]
}

// checkOrder checks that every step keeps to its memory, and waits for all earlier steps that it conflicts with.
// Then any order of running that the dependencies allow gives the same result.
func (r *rank) checkOrder() error {
	words := len(r.steps)/64 + 1
	before := make([]uint64, words*len(r.steps)) // for each step, the set that it waits for, counted from 1
	for i, step := range r.steps {
		earlier := before[i*words:][:words]
		earlier[0] |= 1 // step 0 stands for none
		earlier[(i+1)/64] |= 1 << ((i + 1) % 64)
		if err := r.touch(i+1, step, func(j int) bool { return earlier[j/64]>>(j%64)&1 != 0 }); err != nil {
			return fmt.Errorf("step %d %w", i, err)
		}
		for _, next := range step.Next {
			for w, word := range earlier {
				before[int(next)*words+w] |= word
			}
		}
	}
	return nil
}

func (r *rank) touch(number int, step sched.Step, waitsFor func(int) bool) error {
	for _, region := range [...]sched.Region{step.Src, step.Dst} {
		if region.Off < 0 || region.Off+region.Len > len(r.memory[region.Buf]) {
			return fmt.Errorf("reaches outside buffer %d", region.Buf)
		}
	}
	src, dst := r.cells(step.Src), r.cells(step.Dst)
	for i := range src {
		if !waitsFor(src[i].writer) {
			return fmt.Errorf("does not wait for step %d, which writes what it reads", src[i].writer-1)
		}
		src[i].readers = append(src[i].readers, number)
	}
	for i := range dst {
		if !dst[i].writable {
			return fmt.Errorf("writes element %d of buffer %d, which is not an output", step.Dst.Off+i, step.Dst.Buf)
		}
		for _, other := range append(dst[i].readers, dst[i].writer) {
			if other == number && &dst[i] != &src[i] {
				return fmt.Errorf("overwrites element %d of its own operand", i)
			}
			if !waitsFor(other) {
				return fmt.Errorf("does not wait for step %d, which uses what it writes", other-1)
			}
		}
		dst[i].writer, dst[i].readers = number, dst[i].readers[:0]
	}
	return nil
}
