package main

import (
	"context"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// chooseRoots is a collective. It takes vertices in an order that depends on the seed alone, and skips the isolated
// ones, until it has count or there are no more.
func chooseRoots(ctx context.Context, g *graph, k kronecker, count int) ([]vertex, error) {
	var roots []vertex
	for i := 0; i < k.vertices() && len(roots) < count; i++ {
		v := vertex(k.random(forRoots).shuffle(uint64(i), k.scale))
		joined := g.owns(v) && slices.ContainsFunc(g.neighbours(v), func(other vertex) bool { return other != v })
		joined, err := comm.AllReduceOne(ctx, g.comm, joined, op.LogicalOr)
		if err != nil {
			return nil, err
		}
		if joined {
			roots = append(roots, v)
		}
	}
	return roots, nil
}
