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

// A block is one rank's part of the flow.
type block struct {
	grid        *comm.Grid
	channel     channel
	own, stored box // stored adds a layer of ghosts: copies of the neighbours' cells
	tau         float64
	now, next   field
}

// A field is the populations of the stored cells. Prepared calls keep their buffer, so each field has its own halo.
type field struct {
	values []float64
	halo   halo
}

func newBlock(grid *comm.Grid, ch channel) (b *block, err error) {
	own := boxOf(grid, grid.Rank(), ch)
	b = &block{grid: grid, channel: ch, own: own, stored: own.grown(), tau: relaxationTime}
	for _, f := range []*field{&b.now, &b.next} {
		f.values = make([]float64, volume(b.stored.size)*directions)
		if f.halo, err = newHalo(grid, f.values, b.stored.size); err != nil {
			return nil, err
		}
	}
	for cell := range own.cells() {
		b.at(cell).relax(1, 1, ch.disturbance(cell))
	}
	return b, nil
}

// at returns the present populations of a stored cell.
func (b *block) at(cell [3]int) *populations {
	return (*populations)(b.now.values[b.stored.index(cell)*directions:])
}

// advance takes one step: each cell pulls in the populations that move to it, and collides them.
// The ghosts must be up to date.
func (b *block) advance() {
	force, now := b.channel.force(), b.now.values
	rows := b.own
	rows.size[sideways] = 1
	for first := range rows.cells() {
		sources := b.sources(first)
		row := b.next.values[b.stored.index(first)*directions:]
		for z := range b.own.size[sideways] {
			p := (*populations)(row[z*directions:])
			for d := range p {
				p[d] = now[sources[d]+z*directions]
			}
			p.collide(b.tau, force)
		}
	}
	b.now, b.next = b.next, b.now
}

// sources returns where in a field each population of a cell comes from.
func (b *block) sources(cell [3]int) (sources [directions]int) {
	for d, move := range moves {
		from := [3]int{cell[0] - move[0], cell[1] - move[1], cell[2] - move[2]}
		if from[across] < 0 || from[across] == b.channel[across] {
			sources[d] = b.stored.index(cell)*directions + opposite(d) // bounced back by a wall
		} else {
			sources[d] = b.stored.index(from)*directions + d
		}
	}
	return sources
}
