package sched

import "slices"

// use is who has touched a stretch of memory that no step's boundary divides.
type use struct {
	writer  int32 // -1 before the first write
	readers []int32
}

// order makes each step wait for the earlier ones whose memory it conflicts with, and for fences.
func order(steps []Step) {
	var cuts [Scratch + 1][]int
	for _, step := range steps {
		for _, r := range [...]Region{step.Dst, step.Src, step.Src2} {
			cuts[r.Buf] = append(cuts[r.Buf], r.Off, r.Off+r.Len)
		}
	}
	var uses [Scratch + 1][]use
	for buf := range cuts {
		slices.Sort(cuts[buf])
		cuts[buf] = slices.Compact(cuts[buf])
		uses[buf] = slices.Repeat([]use{{writer: -1}}, len(cuts[buf]))
	}
	within := func(r Region) []use {
		from, _ := slices.BinarySearch(cuts[r.Buf], r.Off)
		to, _ := slices.BinarySearch(cuts[r.Buf], r.Off+r.Len)
		return uses[r.Buf][from:to]
	}

	fence := int32(-1)
	for i := range int32(len(steps)) {
		step := &steps[i]
		after := func(earlier int32) {
			if earlier < 0 || earlier == i {
				return
			}
			if next := &steps[earlier].Next; len(*next) == 0 || (*next)[len(*next)-1] != i {
				*next = append(*next, i)
				step.Needs++
			}
		}
		after(fence)
		if step.Verb == Fence {
			for earlier := fence + 1; earlier < i; earlier++ {
				after(earlier)
			}
			fence = i
		}
		for _, read := range [...][]use{within(step.Src), within(step.Src2)} {
			for j := range read {
				after(read[j].writer)
				read[j].readers = append(read[j].readers, i)
			}
		}
		written := within(step.Dst)
		for j := range written {
			after(written[j].writer)
			for _, reader := range written[j].readers {
				after(reader)
			}
			written[j] = use{writer: i}
		}
	}
}
