package sched

import "slices"

// use is who has touched a stretch of memory that no step's boundary divides. Steps and reads count from 1.
type use struct{ writer, lastRead int32 }

// A read is a link in the list of those who have read a stretch since it was written.
type read struct{ step, previous int32 }

// order makes each step wait for the earlier ones whose memory it conflicts with, and for fences.
// A multicast reads all that its sends do.
func order(steps []Step) {
	within := stretches(steps)
	reads := make([]read, 1, 1+len(steps))
	firstNext := make([]int32, len(steps)) // most steps have one follower, which then needs no allocation
	var fence, multicast int32
	for i := range int32(len(steps)) {
		step, number := &steps[i], i+1
		after := func(earlier int32) {
			if earlier == 0 || earlier == number {
				return
			}
			switch next := &steps[earlier-1].Next; {
			case len(*next) == 0:
				firstNext[earlier-1] = i
				*next = firstNext[earlier-1 : earlier : earlier]
			case (*next)[len(*next)-1] != i:
				*next = append(*next, i)
			default:
				return
			}
			step.Needs++
		}
		after(fence)
		if step.Verb == Fence {
			for earlier := fence + 1; earlier < number; earlier++ {
				after(earlier)
			}
			fence = number
		}
		if step.Verb == Multicast {
			multicast = number
			for _, send := range steps[number:][:step.Sends] {
				for _, u := range within(send.Src) {
					after(u.writer)
				}
			}
		} else if multicast > 0 && number <= multicast+steps[multicast-1].Sends {
			after(multicast)
		}
		for _, source := range [...][]use{within(step.Src), within(step.Src2)} {
			for j := range source {
				after(source[j].writer)
				reads = append(reads, read{step: number, previous: source[j].lastRead})
				source[j].lastRead = int32(len(reads) - 1)
			}
		}
		written := within(step.Dst)
		for j := range written {
			after(written[j].writer)
			for r := written[j].lastRead; r != 0; r = reads[r].previous {
				after(reads[r].step)
			}
			written[j] = use{writer: number}
		}
	}
}

// stretches cuts memory at every step's boundaries, and returns a function that finds the stretches of a region.
func stretches(steps []Step) func(Region) []use {
	var cuts [Scratch + 1][]int
	for i := range steps {
		for _, r := range [...]*Region{&steps[i].Dst, &steps[i].Src, &steps[i].Src2} {
			if r.Len > 0 {
				cuts[r.Buf] = append(cuts[r.Buf], r.Off, r.Off+r.Len)
			}
		}
	}
	var uses [Scratch + 1][]use
	for buf := range cuts {
		slices.Sort(cuts[buf])
		cuts[buf] = slices.Compact(cuts[buf])
		uses[buf] = make([]use, len(cuts[buf]))
	}
	return func(r Region) []use {
		if r.Len == 0 {
			return nil
		}
		from, _ := slices.BinarySearch(cuts[r.Buf], r.Off)
		to := from + 1
		for cuts[r.Buf][to] < r.Off+r.Len {
			to++
		}
		return uses[r.Buf][from:to]
	}
}
