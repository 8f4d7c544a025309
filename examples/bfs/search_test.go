package main

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

// onGraph runs f on each rank's part of a graph. The last rank gives all the edges.
func onGraph(t *testing.T, ranks, vertices int, edges []edge, f func(context.Context, *graph) error) {
	t.Helper()
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		var share []edge
		if c.Rank() == ranks-1 {
			share = edges
		}
		g, err := newGraph(ctx, c, algo.Auto, vertices, slices.Values(share))
		if err != nil {
			return err
		}
		return f(ctx, g)
	})
}

// serialDistances sweeps the list of edges once for each level, so it shares nothing with the search under test.
func serialDistances(vertices int, edges []edge, root vertex) []int32 {
	distances := slices.Repeat([]int32{-1}, vertices)
	distances[root] = 0
	for level := int32(0); slices.Contains(distances, level); level++ {
		for _, e := range edges {
			if distances[e.from] == level && distances[e.to] < 0 {
				distances[e.to] = level + 1
			}
			if distances[e.to] == level && distances[e.from] < 0 {
				distances[e.from] = level + 1
			}
		}
	}
	return distances
}

func TestDistancesMatchASerialSearch(t *testing.T) {
	k := kronecker{scale: 9, seed: 7}
	edges := allEdges(k)
	for _, ranks := range []int{1, 2, 5} {
		roots := []vertex{edges[0].from, edges[1].to, 0, 511}
		got := make([][]int32, len(roots))
		for i := range got {
			got[i] = make([]int32, k.vertices())
		}
		onGraph(t, ranks, k.vertices(), edges, func(ctx context.Context, g *graph) error {
			s := newSearcher(g)
			for i, root := range roots {
				found, err := s.search(ctx, root)
				if err != nil {
					return err
				}
				for row, distance := range found.distance {
					got[i][g.vertexAt(row)] = distance
				}
			}
			return nil
		})
		for i, root := range roots {
			assert.Equal(t, serialDistances(k.vertices(), edges, root), got[i], "root %d on %d ranks", root, ranks)
		}
	}
}

func TestRootsAreDistinctAndNeverIsolated(t *testing.T) {
	k := kronecker{scale: 3, seed: 1}
	onGraph(t, 3, k.vertices(), []edge{{1, 2}, {2, 7}, {4, 4}}, func(ctx context.Context, g *graph) error {
		roots, err := chooseRoots(ctx, g, k, 8)
		assert.ElementsMatch(t, []vertex{1, 2, 7}, roots)
		return err
	})
}

func TestMailGoesOnlyToRanksWithSomethingComing(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		mail := newMailbox[int](c, algo.Auto)
		for step := range c.Size() {
			mail.post((c.Rank()+step)%c.Size(), c.Rank())
			arrived, err := mail.exchange(ctx)
			if err != nil {
				return err
			}
			sender := []int{(c.Rank() + c.Size() - step) % c.Size()}
			assert.Equal(t, sender, arrived)
			assert.Equal(t, sender, mail.inbox.Sources)
		}
		return nil
	})
}
