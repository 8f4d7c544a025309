package main

import "iter"

const edgeFactor = 16 // edges for each vertex

// The chances, in percent, that an edge falls in each quarter of the adjacency matrix. The last has the rest.
const topLeft, topRight, bottomLeft = 57, 19, 19

// The uses of a seed. Each has a stream of its own.
const (
	forEdges = iota
	forNumbering
	forRoots
)

// A kronecker is Graph500's random graph, with its loops and repeated edges. Any rank can compute any edge.
type kronecker struct {
	scale int
	seed  uint64
}

func (k kronecker) vertices() int { return 1 << k.scale }

func (k kronecker) edges() int { return edgeFactor << k.scale }

func (k kronecker) random(use uint64) stream { return stream(stream(k.seed).at(use)) }

// edge returns edge i. It narrows the adjacency matrix to a quarter again and again, until one entry is left.
func (k kronecker) edge(i int) edge {
	random := k.random(forEdges)
	var row, column uint64
	for step := range k.scale {
		row, column = 2*row, 2*column
		switch percent := random.at(uint64(i*k.scale+step)) % 100; {
		case percent < topLeft:
		case percent < topLeft+topRight:
			column++
		case percent < topLeft+topRight+bottomLeft:
			row++
		default:
			row++
			column++
		}
	}
	// Without new numbers, the busiest vertices would be the lowest, and all on rank 0.
	numbering := k.random(forNumbering)
	return edge{vertex(numbering.shuffle(row, k.scale)), vertex(numbering.shuffle(column, k.scale))}
}

// share yields the edges that one rank generates.
func (k kronecker) share(rank, ranks int) iter.Seq[edge] {
	return func(yield func(edge) bool) {
		for i := rank; i < k.edges(); i += ranks {
			if !yield(k.edge(i)) {
				return
			}
		}
	}
}

// A stream is a SplitMix64 sequence of random numbers, which can be read in any order.
type stream uint64

func (s stream) at(i uint64) uint64 { return mix(uint64(s) + (i+1)*0x9e3779b97f4a7c15) }

// shuffle maps the numbers of so many bits onto themselves, one to one: each of its steps can be undone.
func (s stream) shuffle(x uint64, bits int) uint64 {
	for round := range uint64(3) {
		key := s.at(round)
		x = (x*(key|1) + key>>32) & (1<<bits - 1)
		x ^= x >> (bits/2 + 1)
	}
	return x
}

// mix is SplitMix64's finalizer: each bit of the result depends on every bit of x.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
