// Elastic is a job that ends with the same checksum, whichever of its ranks are killed and replaced.
//
//	tutti run -n 5 --max-restarts 3 ./examples/elastic --kill 0@10 --kill 2@25 --kill 3@25
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func main() {
	steps := flag.Int("steps", 100, "number of steps")
	pause := flag.Duration("pause", 0, "time to sleep in each step")
	var kills kills
	flag.Var(&kills, "kill", "kill a rank once at a step, as `RANK@STEP`; may be repeated")
	flag.Parse()

	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	var state struct {
		Step     int
		Checksum uint64
	}
	c, err = comm.Elastic{
		State: &state,
		Step: func(ctx context.Context, c *comm.Comm) (done bool, err error) {
			kills.at(state.Step)
			time.Sleep(*pause)
			var share uint64 // Integer sums wrap exactly, so the total does not depend on the number of ranks.
			for i := c.Rank(); i < 1<<14; i += c.Size() {
				x := (state.Checksum + uint64(i)) * 0x9e3779b97f4a7c15
				share += (x ^ x>>32) * x
			}
			state.Step++
			state.Checksum, err = comm.AllReduceOne(ctx, c, share, op.Sum)
			return state.Step >= *steps, err
		},
	}.Run(ctx, c)
	if err != nil {
		log.Fatal(err)
	}
	if c.Rank() == 0 {
		fmt.Printf("ranks = %d\nchecksum = %016x\n", c.Size(), state.Checksum)
	}
	if err := c.Close(); err != nil {
		log.Fatal(err)
	}
}
