package verify

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

// A rank is the memory and the progress of one schedule.
type rank struct {
	number int
	steps  []sched.Step
	memory [sched.Scratch + 1][]cell

	reads []read // for checkOrder

	state   []stepState
	local   []int32 // the steps that are ready and need no peer
	sends   []int32 // the sends that are ready, in order
	heardOf uint64  // the ranks whose start some finished step depends on
	sent    int
}

// A cell holds no pointers, since the garbage collector would spend longer on them than the checks take.
type cell struct {
	symbol
	writable bool
	// For checkOrder: a step and a read, counted from 1.
	writer, lastRead int32
}

// A read is a link in the list of the steps that have read a cell since it was written.
type read struct{ step, previous int32 }

type stepState struct {
	needs   int32
	done    bool
	partner int32 // of a send: the peer's receive
	behind  int32 // of a receive: the next from the same peer, counted from 1
	heardOf uint64
}

// newRank lays out memory as a caller does, so in place two buffers really overlap.
func newRank(c Case, number int, schedule *sched.Schedule) *rank {
	r := &rank{number: number, steps: schedule.Steps, state: make([]stepState, len(schedule.Steps)), heardOf: 1 << number}
	for i := range r.steps {
		r.state[i] = stepState{needs: r.steps[i].Needs, heardOf: r.heardOf}
	}
	inBlocks, outBlocks := c.Collective.Blocks(c.Size)
	in, out := make([]cell, inBlocks*c.Stride), make([]cell, outBlocks*c.Stride)
	switch {
	case c.Collective == sched.Broadcast:
		in = nil
		if number == c.Root {
			in = out
		}
	case c.Collective == sched.Scatter && number != c.Root:
		in = nil
	case c.Collective.Rooted() && number != c.Root:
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
		out[i].writable = i%c.Stride < c.Count && c.writes(number)
	}
	scratch := make([]cell, schedule.Scratch)
	for i := range scratch {
		scratch[i].writable = true
	}
	r.memory = [...][]cell{sched.In: in, sched.Out: out, sched.Scratch: scratch}
	return r
}

// writes reports whether a rank may write its Out, if it has one.
func (c Case) writes(rank int) bool {
	switch c.Collective {
	case sched.Broadcast:
		return rank != c.Root
	case sched.ExScan:
		return rank != 0
	}
	return true
}

func (r *rank) cells(region sched.Region) []cell {
	return r.memory[region.Buf][region.Off : region.Off+region.Len]
}

// checkOrder checks that every step keeps to its memory, and waits for all earlier steps that it conflicts with.
// Then any order of running that the dependencies allow gives the same result.
func (r *rank) checkOrder() error {
	words := len(r.steps)/64 + 1
	before := make([]uint64, words*len(r.steps)) // for each step, the set that it waits for, counted from 1
	r.reads = make([]read, 1, 1+len(r.steps))
	for i := range r.steps {
		step := &r.steps[i]
		earlier := before[i*words:][:words]
		earlier[0] |= 1 // step 0 stands for none
		earlier[(i+1)/64] |= 1 << ((i + 1) % 64)
		waitsFor := func(j int32) bool { return earlier[j/64]>>(j%64)&1 != 0 }
		if err := r.touch(int32(i+1), step, waitsFor); err != nil {
			return fmt.Errorf("step %d %w", i, err)
		}
		for _, send := range r.steps[i+1:][:step.Sends] { // a multicast reads their data
			if slices.ContainsFunc(r.cells(send.Src), func(c cell) bool { return !waitsFor(c.writer) }) {
				return fmt.Errorf("step %d does not wait for the data of its sends", i)
			}
		}
		for _, next := range step.Next {
			for w, word := range earlier {
				before[int(next)*words+w] |= word
			}
		}
	}
	return nil
}

func (r *rank) touch(number int32, step *sched.Step, waitsFor func(int32) bool) error {
	for _, region := range [...]*sched.Region{&step.Src, &step.Src2, &step.Dst} {
		if region.Off < 0 || region.Off+region.Len > len(r.memory[region.Buf]) {
			return fmt.Errorf("reaches outside buffer %d", region.Buf)
		}
	}
	dst := r.cells(step.Dst)
	for _, src := range [...][]cell{r.cells(step.Src), r.cells(step.Src2)} {
		same := len(src) > 0 && len(src) == len(dst) && &src[0] == &dst[0]
		for i := range src {
			if !waitsFor(src[i].writer) {
				return fmt.Errorf("does not wait for step %d, which writes what it reads", src[i].writer-1)
			}
			if !same {
				r.reads = append(r.reads, read{step: number, previous: src[i].lastRead})
				src[i].lastRead = int32(len(r.reads) - 1)
			}
		}
	}
	for i := range dst {
		if !dst[i].writable {
			return fmt.Errorf("writes element %d of buffer %d, which is not an output", step.Dst.Off+i, step.Dst.Buf)
		}
		if !waitsFor(dst[i].writer) {
			return fmt.Errorf("does not wait for step %d, which writes what it writes", dst[i].writer-1)
		}
		for at := dst[i].lastRead; at != 0; at = r.reads[at].previous {
			switch reader := r.reads[at].step; {
			case reader == number:
				return fmt.Errorf("overwrites element %d of its own operand", i)
			case !waitsFor(reader):
				return fmt.Errorf("does not wait for step %d, which reads what it writes", reader-1)
			}
		}
		dst[i].writer, dst[i].lastRead = number, 0
	}
	return nil
}
