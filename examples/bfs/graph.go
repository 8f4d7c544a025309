package main

import (
	"context"
	"iter"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
)

type vertex uint32

type edge struct{ from, to vertex }

// A graph is one rank's part of an undirected graph, in compressed sparse rows. The vertices are dealt out like cards.
type graph struct {
	comm     *comm.Comm
	protocol algo.Algorithm
	ranks    vertex
	starts   []int // the neighbours of the vertex in row i are adjacent[starts[i]:starts[i+1]]
	adjacent []vertex
}

// newGraph is a collective. Each rank gives any share of the edges, and each edge goes to the owners of both its ends.
func newGraph(ctx context.Context, c *comm.Comm, protocol algo.Algorithm, vertices int, share iter.Seq[edge]) (*graph, error) {
	g := &graph{comm: c, protocol: protocol, ranks: vertex(c.Size())}
	mail := newMailbox[edge](c, protocol)
	for e := range share {
		mail.post(g.owner(e.from), e)
		mail.post(g.owner(e.to), edge{e.to, e.from})
	}
	edges, err := mail.exchange(ctx)
	if err != nil {
		return nil, err
	}
	g.fill((vertices-c.Rank()+c.Size()-1)/c.Size(), edges)
	return g, nil
}

// fill sorts the edges into rows by counting.
func (g *graph) fill(rows int, edges []edge) {
	g.starts, g.adjacent = make([]int, rows+1), make([]vertex, len(edges))
	for _, e := range edges {
		g.starts[g.row(e.from)+1]++
	}
	for row := range rows {
		g.starts[row+1] += g.starts[row]
	}
	free := slices.Clone(g.starts)
	for _, e := range edges {
		row := g.row(e.from)
		g.adjacent[free[row]] = e.to
		free[row]++
	}
}

func (g *graph) owner(v vertex) int { return int(v % g.ranks) }

func (g *graph) owns(v vertex) bool { return g.owner(v) == g.comm.Rank() }

// row returns the place of v among its owner's vertices.
func (g *graph) row(v vertex) int { return int(v / g.ranks) }

func (g *graph) rows() int { return len(g.starts) - 1 }

func (g *graph) vertexAt(row int) vertex { return vertex(row)*g.ranks + vertex(g.comm.Rank()) }

// neighbours lists the far end of every edge of v, which this rank must own. A loop is there twice.
func (g *graph) neighbours(v vertex) []vertex {
	row := g.row(v)
	return g.adjacent[g.starts[row]:g.starts[row+1]]
}
