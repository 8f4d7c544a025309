package ptx

import (
	"math/rand/v2"
	"slices"

	"github.com/tutti/tutti/datatype"
)

// A format is the layout of a number, or of one part of a complex number. Integers have no fraction.
type format struct{ bits, fraction int }

func formatOf(t datatype.Type) format {
	switch t {
	case datatype.Half:
		return format{16, 10}
	case datatype.BHalf:
		return format{16, 7}
	case datatype.Float32, datatype.Complex64:
		return format{32, 23}
	case datatype.Float64, datatype.Complex128:
		return format{64, 52}
	}
	return format{bits: 8 * t.Size()}
}

func (f format) sign() uint64 { return 1 << (f.bits - 1) }

// binade is what doubles a normal float when added to its bits. It is also the smallest normal float.
func (f format) binade() uint64 { return 1 << f.fraction }

func (f format) infinity() uint64 { return f.sign() - f.binade() }

func (f format) one() uint64 { return f.sign()/2 - f.binade() }

// extremes returns the values whose totals come nearest to overflowing.
func (f format) extremes() []uint64 {
	if f.fraction == 0 {
		return []uint64{f.sign(), f.sign() - 1, ones(f.bits)}
	}
	return []uint64{f.infinity() - 1, f.sign() | (f.infinity() - 1)}
}

func (f format) edges() []uint64 {
	if f.fraction == 0 {
		half := uint64(1) << (f.bits / 2)
		return append(f.extremes(), 0, 1, 2, 3, 5, half-1, half, half+1, -half, -half-1, f.sign()+1, ones(f.bits)-1, ones(f.bits)-4)
	}
	one, binade, infinity := f.one(), f.binade(), f.infinity()
	halfUnit := one - uint64(f.fraction+1)*binade // Adding it to one, or to the next float, is a tie.
	edges := []uint64{
		0, 1, 3, binade - 1, binade, binade + 1, halfUnit, halfUnit + 1, one - binade, one - 1, one, one + 1, one + binade/2,
		infinity - 1 - uint64(f.fraction+1)*binade, infinity - uint64(f.fraction+2)*binade, infinity - 1, infinity,
		infinity + 1, infinity + binade/2, infinity + binade/2 + 5, f.sign() - 1,
	}
	for _, edge := range slices.Clone(edges) {
		edges = append(edges, f.sign()|edge)
	}
	return edges
}

// ordinary returns a value that is not lost among others: a small integer, or a float between 1/2 and 2.
func (f format) ordinary(random *rand.Rand) uint64 {
	if f.fraction == 0 {
		return random.Uint64N(15) - 7
	}
	return random.Uint64()&f.sign() | (f.one() - f.binade() + random.Uint64N(2*f.binade()))
}

// sources returns at least count values for each rank, in whole vectors.
func (f format) sources(ranks, count int, value func(rank, i int) uint64) [][]byte {
	size := f.bits / 8
	sources := make([][]byte, ranks)
	for rank := range sources {
		sources[rank] = make([]byte, (count*size+Vector-1)/Vector*Vector)
		for i := range len(sources[rank]) / size {
			putLittleEndian(sources[rank][i*size:][:size], value(rank, i))
		}
	}
	return sources
}

// edgePairs has every pair of edges meet in the first two ranks. The others hold edges at random.
func (f format) edgePairs(ranks int, random *rand.Rand) [][]byte {
	edges := f.edges()
	n := len(edges)
	return f.sources(ranks, n*n, func(rank, i int) uint64 {
		switch rank {
		case 0:
			return edges[i%n]
		case 1:
			return edges[i/n%n]
		}
		return edges[random.IntN(n)]
	})
}

// mixed has vectors of random bits, of ordinary values, of edges and of all three, in turn.
func (f format) mixed(ranks, vectors int, random *rand.Rand) [][]byte {
	edges, lanes := f.edges(), 8*Vector/f.bits
	kinds := []func() uint64{
		random.Uint64,
		func() uint64 { return f.ordinary(random) },
		func() uint64 { return edges[random.IntN(len(edges))] },
	}
	return f.sources(ranks, vectors*lanes, func(_, i int) uint64 {
		if kind := i / lanes % (len(kinds) + 1); kind < len(kinds) {
			return kinds[kind]()
		}
		return kinds[random.IntN(len(kinds))]()
	})
}

// equalExtremes gives every rank the same extremes.
func (f format) equalExtremes(ranks int) [][]byte {
	extremes := f.extremes()
	return f.sources(ranks, len(extremes), func(_, i int) uint64 { return extremes[i%len(extremes)] })
}
