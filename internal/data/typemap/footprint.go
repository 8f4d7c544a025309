package typemap

import (
	"cmp"
	"slices"
)

// coversTwice reports whether two of p's entries share a byte.
func (p piece) coversTwice() bool { return p.size > p.span() || p.footprint().size < p.size }

// footprint returns an ascending piece that covers each byte of p once.
// It keeps loops where reordering is enough, and lists the runs only of what still interleaves.
func (p piece) footprint() piece {
	if p.ascends() {
		return p
	}
	n := p.nest
	n.sortOnce.Do(func() {
		if n.parts != nil {
			n.sorted = sortList(n.parts)
		} else {
			n.sorted = sortLoops(n)
		}
	})
	return n.sorted.at(p.offset)
}

// sortLoops nests a chain of loops so that the shortest stride is innermost, which undoes a transposition.
func sortLoops(outer *nest) piece {
	type level struct{ count, stride int }
	var levels []level
	p := piece{nest: outer}
	for ; p.isLoop(); p = p.nest.body {
		levels = append(levels, level{p.nest.count, max(p.nest.stride, -p.nest.stride)})
	}
	slices.SortFunc(levels, func(a, b level) int { return cmp.Compare(a.stride, b.stride) })
	p = p.at(0).footprint()
	for _, l := range levels {
		switch {
		case l.stride == 0:
		case l.stride >= p.span():
			p = loop(l.count, l.stride, p)
		case p.isRun():
			p.size += (l.count - 1) * l.stride
		case p.isLoop() && l.stride%p.nest.stride == 0:
			// The copies of a sliding window fall on one another's blocks.
			p = loop(p.nest.count+(l.count-1)*(l.stride/p.nest.stride), p.nest.stride, p.nest.body)
		default:
			p = unionOfCopies(l.count, l.stride, p)
		}
	}
	return p
}

// unionOfCopies doubles the copies at each step, so that bytes covered many times cost no more memory.
func unionOfCopies(count, stride int, p piece) piece {
	for have := 1; have < count; {
		more := min(have, count-have)
		p = union(p, p.at(more*stride))
		have += more
	}
	return p
}

func sortList(parts []piece) piece {
	sorted := make([]piece, len(parts))
	for i, p := range parts {
		sorted[i] = p.footprint()
	}
	slices.SortFunc(sorted, byOffset)
	var apart list
	for i, p := range sorted {
		if i > 0 && p.offset < sorted[i-1].end() {
			if inStep(sorted) {
				return sortInStep(sorted)
			}
			return union(sorted...)
		}
		apart.add(p)
	}
	return apart.finish()
}

// inStep reports whether all parts are loops of one count and stride, like opposite faces of a grid.
func inStep(parts []piece) bool {
	first := parts[0].nest
	return !slices.ContainsFunc(parts, func(p piece) bool {
		return !p.isLoop() || p.nest.count != first.count || p.nest.stride != first.stride
	})
}

// sortInStep treats ascending loops that are in step as one loop over all their bodies.
func sortInStep(loops []piece) piece {
	var bodies list
	for _, p := range loops {
		bodies.add(p.nest.body.at(p.offset))
	}
	return loop(loops[0].nest.count, loops[0].nest.stride, bodies.finish()).footprint()
}

// union returns the footprint of several pieces, by sorting all their runs.
func union(pieces ...piece) piece {
	var runs []piece
	for _, p := range pieces {
		runs = p.appendRuns(runs)
	}
	slices.SortFunc(runs, byOffset)
	merged := list{runs[0]}
	for _, run := range runs[1:] {
		if last := &merged[len(merged)-1]; run.offset <= last.end() {
			last.size = max(last.size, run.end()-last.offset)
		} else {
			merged = append(merged, run)
		}
	}
	return merged.finish()
}

func (p piece) appendRuns(runs []piece) []piece {
	if p.isRun() {
		return append(runs, p)
	}
	for i := range p.children() {
		child := p.child(i)
		runs = child.at(p.offset + child.offset).appendRuns(runs)
	}
	return runs
}

func byOffset(a, b piece) int { return cmp.Compare(a.offset, b.offset) }
