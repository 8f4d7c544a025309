package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

type searchFunc func(ctx context.Context, root vertex) (*tree, error)

// timed starts the ranks together. A search ends with an allreduce, so any rank's time covers the work of all.
func timed(ctx context.Context, c *comm.Comm, search searchFunc, root vertex) (*tree, time.Duration, error) {
	if err := c.Do(ctx, comm.Barrier()); err != nil {
		return nil, 0, err
	}
	start := time.Now()
	t, err := search(ctx, root)
	return t, time.Since(start), err
}

// A result adds up searches whose trees were valid.
type result struct {
	searches int
	elapsed  time.Duration
	edges    uint64 // in each root's component, as Graph500 counts them: loops and repeats too
	checksum uint64 // a sum, so that order does not matter; it leaves out parents, where a search has a choice
}

// add is a collective.
func (r *result) add(ctx context.Context, g *graph, t *tree, elapsed time.Duration) error {
	ends, checksum := []uint64{0}, []uint64{0}
	for row, distance := range t.distance {
		v := g.vertexAt(row)
		checksum[0] += mix(mix(uint64(t.root)<<32|uint64(v)) + uint64(distance))
		if distance != unreached {
			ends[0] += uint64(len(g.neighbours(v)))
		}
	}
	if err := g.comm.Do(ctx, comm.AllReduce(ends, ends, op.Sum), comm.AllReduce(checksum, checksum, op.Sum)); err != nil {
		return err
	}
	r.searches++
	r.elapsed += elapsed
	r.edges += ends[0] / 2
	r.checksum += checksum[0]
	return nil
}

func (r *result) report(out io.Writer) {
	fmt.Fprintf(out, "validation passed, roots = %d\n", r.searches)
	fmt.Fprintf(out, "edges per second = %.3e (%d edges in %.3g s)\n",
		float64(r.edges)/r.elapsed.Seconds(), r.edges, r.elapsed.Seconds())
	fmt.Fprintf(out, "checksum = %016x\n", r.checksum)
}
