package main

import (
	"context"
	"iter"

	"github.com/tutti/tutti/comm"
)

// newGrid returns the largest balanced grid on which every rank gets a cell, or nil on a rank that is left over.
func newGrid(ctx context.Context, c *comm.Comm, ch channel) (*comm.Grid, error) {
	for ranks := c.Size(); ; ranks-- {
		dims, err := comm.Dims(ranks, 0, 0, 0)
		if err != nil {
			return nil, err
		}
		if dims[0] <= ch[0] && dims[1] <= ch[1] && dims[2] <= ch[2] {
			return c.Grid(ctx, dims, []bool{along: true, across: false, sideways: true})
		}
	}
}

// A box is a part of the channel.
type box struct{ start, size [3]int }

// boxOf returns the cells of a rank. The sizes of two ranks' boxes differ by at most one along each axis.
func boxOf(grid *comm.Grid, rank int, ch channel) (b box) {
	dims := grid.Dims()
	for axis, coord := range grid.Coords(rank) {
		b.start[axis] = coord * ch[axis] / dims[axis]
		b.size[axis] = (coord+1)*ch[axis]/dims[axis] - b.start[axis]
	}
	return b
}

// cells yields the position in the channel of each cell, in row-major order.
func (b box) cells() iter.Seq[[3]int] {
	return func(yield func([3]int) bool) {
		for x := range b.size[0] {
			for y := range b.size[1] {
				for z := range b.size[2] {
					if !yield([3]int{b.start[0] + x, b.start[1] + y, b.start[2] + z}) {
						return
					}
				}
			}
		}
	}
}

// index returns the place of a cell in that order.
func (b box) index(cell [3]int) int {
	return ((cell[0]-b.start[0])*b.size[1]+cell[1]-b.start[1])*b.size[2] + cell[2] - b.start[2]
}

// grown returns the box with one more layer of cells all round.
func (b box) grown() box {
	for axis := range b.size {
		b.start[axis]--
		b.size[axis] += 2
	}
	return b
}

func volume(size [3]int) int { return size[0] * size[1] * size[2] }
