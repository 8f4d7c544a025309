package main

import (
	"context"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
)

// A halo is the calls that fill a field's ghost cells: two sends and two receives for each axis.
type halo [3]*comm.Prepared

// newHalo prepares the calls for a field that has size cells along each axis, ghosts included.
func newHalo(grid *comm.Grid, values []float64, size [3]int) (h halo, err error) {
	for axis := range h {
		var calls []comm.Call
		// The tag tells the two ways apart where one rank is the neighbour on both sides.
		for tag, way := range []struct{ step, face, ghost int }{
			{step: +1, face: size[axis] - 2, ghost: 0},
			{step: -1, face: 1, ghost: size[axis] - 1},
		} {
			// Beyond a wall is comm.NoRank, with which a call does nothing.
			from, to, err := grid.Shift(axis, way.step)
			if err != nil {
				return h, err
			}
			cell := crossing(axis, way.step)
			calls = append(calls,
				comm.Send(values, to, tag).From(plane(size, axis, way.face, cell)),
				comm.Recv(values, from, tag).Into(plane(size, axis, way.ghost, cell)))
		}
		if h[axis], err = grid.Prepare(calls...); err != nil {
			return h, err
		}
	}
	return h, nil
}

// exchange fills the ghosts, one axis after another. A plane includes the ghosts that earlier axes have filled, so
// the cells on an edge reach the diagonal neighbour in two hops, with no message of their own.
func (h halo) exchange(ctx context.Context) error {
	for _, calls := range h {
		if err := calls.Do(ctx); err != nil {
			return err
		}
	}
	return nil
}

// plane picks the cells that have one coordinate along an axis.
func plane(size [3]int, axis, coord int, cell layout.Layout) layout.Layout {
	subsize, start := size, [3]int{}
	subsize[axis], start[axis] = 1, coord
	return layout.Subarray(size[:], subsize[:], start[:], cell)
}

// crossing picks the five populations of a cell that take this step along an axis. The neighbour needs no others.
func crossing(axis, step int) layout.Layout {
	var offsets []int
	for d, move := range moves {
		if move[axis] == step {
			offsets = append(offsets, d)
		}
	}
	picked := layout.Indexed(slices.Repeat([]int{1}, len(offsets)), offsets, layout.Of[float64]())
	return layout.Resized(picked, 0, layout.Of[populations]().Extent())
}
