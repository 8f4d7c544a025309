package main

import (
	"context"
	"os"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// lag has rank 3 come late to each of ten steps, whose kind the second argument names.
// Rank 0 then works for longer than all that, but keeps nobody waiting.
func lag(ctx context.Context, c *comm.Comm) {
	const delay = 100 * time.Millisecond
	right, left := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	a, b := make([]float32, 1000), make([]float32, 1000)
	step := map[string][]comm.Call{
		"allreduce": {comm.AllReduce(a, b, op.Sum)},
		"ring":      {comm.AllReduce(a, b, op.Sum).Using(algo.Ring)},
		"messages":  {comm.Send(a, right, 0), comm.Recv(b, left, 0)},
		"wildcard":  {comm.Send(a, right, 0), comm.Recv(b, comm.AnyRank, 0)},
	}[os.Args[2]]
	for range 10 {
		end := c.Region("<step>")
		if c.Rank() == 3 {
			time.Sleep(delay)
		}
		must(c.Start(ctx, step...).Wait())
		end()
	}
	if c.Rank() == 0 {
		time.Sleep(12 * delay)
	}
}
