package main

import "github.com/tutti/tutti/comm"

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
