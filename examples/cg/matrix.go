package main

import (
	"math"
	"math/bits"
	"slices"
)

// condition is the weight that the outer products fall toward, and is added to the diagonal.
const condition = 0.1

type entry struct {
	index int
	value float64
}

// A sparse vector lists its entries in no particular order.
type sparse []entry

// A matrix is some consecutive rows of the whole one.
type matrix []sparse

func (m matrix) multiply(dst, x []float64) {
	for i, row := range m {
		sum := 0.0
		for _, e := range row {
			sum += e.value * x[e.index]
		}
		dst[i] = sum
	}
}

// generate returns count rows, from first on, of the benchmark's matrix: a weighted sum of the outer products of
// random vectors. Every rank draws all the vectors, which is cheap, and keeps what falls in its rows.
func generate(problem class, first, count int) matrix {
	random := generator(seed)
	random.next() // the benchmark discards one

	rows := make(matrix, count)
	for i := range problem.order {
		vector := randomVector(&random, problem, i)
		weight := math.Pow(condition, float64(i)/float64(problem.order))
		for _, a := range vector {
			if row := a.index - first; 0 <= row && row < count {
				for _, b := range vector {
					rows[row] = append(rows[row], entry{b.index, weight * a.value * b.value})
				}
			}
		}
	}

	sums := make([]float64, problem.order)
	for i, row := range rows {
		row = append(row, entry{first + i, condition - problem.shift})
		rows[i] = row.merged(sums)
	}
	return rows
}

// randomVector draws the vector whose entry i is one half.
func randomVector(random *generator, problem class, i int) sparse {
	powerOfTwo := 1 << bits.Len(uint(problem.order-1))
	var vector sparse
	find := func(index int) int {
		return slices.IndexFunc(vector, func(e entry) bool { return e.index == index })
	}
	for len(vector) < problem.entries {
		value := random.next()
		index := int(random.next() * float64(powerOfTwo))
		if index < problem.order && find(index) < 0 {
			vector = append(vector, entry{index, value})
		}
	}
	if at := find(i); at >= 0 {
		vector = slices.Delete(vector, at, at+1)
	}
	return append(vector, entry{i, 0.5})
}

// merged adds up the entries that have the same index. It takes sums as all zeros, and leaves it so.
func (v sparse) merged(sums []float64) sparse {
	for _, e := range v {
		sums[e.index] += e.value
	}
	merged := make(sparse, 0, len(v))
	for _, e := range v {
		if sums[e.index] != 0 {
			merged = append(merged, entry{e.index, sums[e.index]})
			sums[e.index] = 0
		}
	}
	return merged
}

const (
	seed       = 314159265
	multiplier = 1220703125 // 5^13
	modulus    = 1 << 46
)

// A generator is the state of the NAS benchmarks' random number generator.
type generator uint64

// next returns a number between 0 and 1. The product may wrap, because the modulus divides 2^64.
func (g *generator) next() float64 {
	*g = *g * multiplier % modulus
	return float64(*g) / modulus
}
