package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func allEdges(k kronecker) []edge { return slices.Collect(k.share(0, 1)) }

func TestSharesMakeUpTheGraph(t *testing.T) {
	k := kronecker{scale: 3, seed: 1}
	require.Len(t, allEdges(k), 128)
	for _, ranks := range []int{3, 200} {
		var edges []edge
		for rank := range ranks {
			edges = slices.AppendSeq(edges, k.share(rank, ranks))
		}
		assert.ElementsMatch(t, allEdges(k), edges, "%d ranks", ranks)
	}
}

func TestShuffleIsOneToOne(t *testing.T) {
	for bits := 1; bits <= 11; bits++ {
		seen := make([]bool, 1<<bits)
		for x := range uint64(len(seen)) {
			seen[stream(bits).shuffle(x, bits)] = true
		}
		assert.NotContains(t, seen, false, "%d bits", bits)
	}
}

func TestEdgesFallInGraph500sQuartersAtEveryStep(t *testing.T) {
	k := kronecker{scale: 10, seed: 1}
	original := make([]uint64, k.vertices())
	for x := range uint64(k.vertices()) {
		original[k.random(forNumbering).shuffle(x, k.scale)] = x
	}
	edges := allEdges(k)
	for bit := range k.scale {
		shares := make([]float64, 4)
		for _, e := range edges {
			shares[2*(original[e.from]>>bit&1)+original[e.to]>>bit&1] += 1 / float64(len(edges))
		}
		assert.InDeltaSlice(t, []float64{0.57, 0.19, 0.19, 0.05}, shares, 0.015, "bit %d", bit)
	}
}

// With the original numbers, the first of four ranks would have 58% of the edges.
func TestNewNumbersSpreadTheEdgesOverRanks(t *testing.T) {
	edges, shares := allEdges(kronecker{scale: 12, seed: 1}), make([]float64, 4)
	for _, e := range edges {
		shares[e.from%4] += 1 / float64(len(edges))
	}
	assert.InDeltaSlice(t, []float64{0.25, 0.25, 0.25, 0.25}, shares, 0.08)
}
