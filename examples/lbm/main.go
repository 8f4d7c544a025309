// Lbm simulates flow between two walls by the lattice-Boltzmann method, and fails unless it settles to Poiseuille's
// parabola.
//
// The ranks stand on a three-dimensional grid, and each holds a block of cells (grid.go). Before every step they
// trade the cells on the blocks' faces (halo.go). The checksum is the same for any number of ranks.
//
//	tutti run -n 4 ./examples/lbm --png flow.png
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tutti/tutti/comm"
)

const (
	minSide = 4 // the fewest cells that can carry a wave of the disturbance
	maxSide = 1024
	// maxCellsPerRank keeps a rank within about 2.5 GB.
	maxCellsPerRank = 1 << 23
)

type settings struct {
	channel channel
	steps   int
	png     string
}

func main() {
	log.SetFlags(0)
	var s settings
	flag.IntVar(&s.channel[along], "nx", 32, "cells along the flow")
	flag.IntVar(&s.channel[across], "ny", 16, "cells from wall to wall")
	flag.IntVar(&s.channel[sideways], "nz", 12, "cells sideways")
	flag.IntVar(&s.steps, "steps", 2000, "time steps; the flow needs about 8*ny*ny to settle")
	flag.StringVar(&s.png, "png", "", "draw the speed in the middle x-y plane to this `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: see --help", flag.Arg(0))
	}

	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, c, s, os.Stdout), c.Close()); err != nil {
		log.Fatal(err)
	}
}

func (s settings) validate(ranks int) error {
	for axis, cells := range s.channel {
		if cells < minSide || cells > maxSide {
			return fmt.Errorf("--n%c is %d: give %d to %d", "xyz"[axis], cells, minSide, maxSide)
		}
	}
	if cells := volume(s.channel); cells/ranks > maxCellsPerRank {
		return fmt.Errorf("%d cells are over %d a rank: lower --nx, --ny or --nz, or use more ranks", cells, maxCellsPerRank)
	}
	if s.steps < 1 {
		return fmt.Errorf("--steps is %d: give at least 1", s.steps)
	}
	return nil
}

// run simulates the flow. Rank 0 alone reports and judges, so that no other rank's exit can cut its output short.
func run(ctx context.Context, c *comm.Comm, s settings, out io.Writer) (err error) {
	if err := s.validate(c.Size()); err != nil {
		return err
	}
	grid, err := newGrid(ctx, c, s.channel)
	if err != nil || grid == nil {
		return err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	if grid.Rank() == 0 {
		fmt.Fprintf(out, "%v cells on a grid of %v ranks (%d idle), %d steps\n",
			s.channel, grid.Dims(), c.Size()-grid.Size(), s.steps)
	}

	b, err := newBlock(grid, s.channel)
	if err != nil {
		return err
	}
	for range s.steps {
		if err := b.now.halo.exchange(ctx); err != nil {
			return err
		}
		b.advance()
	}

	result, err := measure(ctx, b)
	if err != nil {
		return err
	}
	if s.png != "" {
		if err := draw(ctx, b, s.png); err != nil {
			return err
		}
	}
	if grid.Rank() != 0 {
		return nil
	}
	return result.report(out, s.channel.transient(s.steps))
}
