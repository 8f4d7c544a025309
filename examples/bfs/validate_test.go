package main

import (
	"context"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// small has a pentagon through vertex 0 with a tail, a second component, an isolated vertex, loops and a repeat.
var small = []edge{{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 0}, {2, 5}, {6, 7}, {0, 0}, {5, 5}, {1, 0}}

const smallVertices = 9

type place struct {
	parent   vertex
	distance int32
}

// places describes a whole tree. What it leaves out is unreached.
type places map[vertex]place

// searchSmall runs the example on small from vertex 0, with the right tree but for the changes in place of a search.
// It returns rank 0's output and error.
func searchSmall(t *testing.T, ranks int, changes places) (output string, failure error) {
	t.Helper()
	whole := places{0: {0, 0}, 1: {0, 1}, 2: {1, 2}, 3: {4, 2}, 4: {0, 1}, 5: {2, 3}}
	maps.Copy(whole, changes)
	onGraph(t, ranks, smallVertices, small, func(ctx context.Context, g *graph) error {
		var part tree
		for row := range g.rows() {
			p, reached := whole[g.vertexAt(row)]
			if !reached {
				p = place{nobody, unreached}
			}
			part.parent, part.distance = append(part.parent, p.parent), append(part.distance, p.distance)
		}
		var out strings.Builder
		err := searchFrom(ctx, g, []vertex{0}, func(context.Context, vertex) (*tree, error) { return &part, nil }, &out)
		if g.comm.Rank() != 0 {
			return err
		}
		output, failure = out.String(), err
		return nil
	})
	return output, failure
}

func TestAValidTreePassesAndCountsItsComponentsEdges(t *testing.T) {
	for _, ranks := range []int{1, 4, 10} {
		out, err := searchSmall(t, ranks, nil)
		if assert.NoError(t, err) {
			assert.Contains(t, out, "validation passed")
			assert.Contains(t, out, "(9 edges in ")
		}
	}
}

func TestCorruptTreesAreRejected(t *testing.T) {
	for name, test := range map[string]struct {
		changes places
		fault   string
	}{
		"root with a parent":  {places{0: {1, 0}}, "the root is not its own parent"},
		"root not at zero":    {places{0: {0, 1}, 1: {0, 2}, 2: {1, 3}, 3: {4, 3}, 4: {0, 2}, 5: {2, 4}}, "the root is at distance 1"},
		"orphan":              {places{5: {nobody, 3}}, "vertex 5 is at distance 3 but has no parent"},
		"unreached child":     {places{6: {7, unreached}}, "vertex 6 has parent 7 but is unreached"},
		"invented edge":       {places{5: {3, 3}}, "no edge joins vertex 5 to its parent 3"},
		"invented vertex":     {places{5: {99, 3}}, "no edge joins vertex 5 to its parent 99"},
		"child too near":      {places{5: {2, 2}}, "vertex 5 is at distance 2, but its parent 2 is at 2"},
		"child too far":       {places{5: {2, 4}}, "vertex 5 is at distance 4, but its parent 2 is at 2"},
		"second root":         {places{5: {5, 3}}, "vertex 5 is at distance 3, but its parent 5 is at 3"},
		"cycle":               {places{6: {7, 1}, 7: {6, 2}}, "vertex 6 is at distance 1, but its parent 7 is at 2"},
		"unreached parent":    {places{6: {7, 0}}, "vertex 7 is unreached, but its neighbour 6 is at distance 0"},
		"the long way round":  {places{3: {2, 3}}, "vertex 3 is at distance 3, but its neighbour 4 is at 1"},
		"stopped a level shy": {places{5: {nobody, unreached}}, "vertex 5 is unreached, but its neighbour 2 is at distance 2"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, ranks := range []int{1, 4} {
				out, err := searchSmall(t, ranks, test.changes)
				assert.Empty(t, out)
				assert.EqualError(t, err, "validation failed for root 0: "+test.fault, "%d ranks", ranks)
			}
		})
	}
}
