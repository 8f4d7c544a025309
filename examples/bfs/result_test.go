package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestChecksumCoversRootsAndDistancesButNotParents(t *testing.T) {
	square := []edge{{0, 1}, {1, 2}, {2, 3}, {3, 0}}
	onGraph(t, 1, 4, square, func(ctx context.Context, g *graph) error {
		checksum := func(root vertex, parent []vertex, distance ...int32) uint64 {
			var r result
			assert.NoError(t, r.add(ctx, g, &tree{root, parent, distance}, 0))
			return r.checksum
		}
		parents := []vertex{0, 0, 1, 0}
		usual := checksum(0, parents, 0, 1, 2, 1)
		assert.Equal(t, usual, checksum(0, []vertex{0, 0, 3, 0}, 0, 1, 2, 1), "another parent")
		assert.NotEqual(t, usual, checksum(0, parents, 0, 1, 3, 1), "another distance")
		assert.NotEqual(t, usual, checksum(0, parents, 0, 2, 1, 1), "swapped distances")
		assert.NotEqual(t, usual, checksum(1, parents, 0, 1, 2, 1), "another root")
		return nil
	})
}
