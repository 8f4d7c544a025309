package comm

import (
	"math"
	"slices"
)

// Dims returns the dimensions of a grid of n ranks. It keeps those that are not 0, and chooses the rest
// to be as close to one another as possible, the largest first: Dims(72, 0, 0) is [9 8].
func Dims(n int, dims ...int) ([]int, error) {
	if n < 1 || n > math.MaxInt32 {
		return nil, invalid("dims", "a grid cannot have %d ranks; give from 1 to %d", n, math.MaxInt32)
	}
	rest, free := n, 0
	for _, d := range dims {
		switch {
		case d == 0:
			free++
		case d < 0 || rest%d != 0:
			return nil, invalid("dims", "%d ranks do not fill a grid of %v; give dimensions whose product divides that, and 0 for those to choose", n, dims)
		default:
			rest /= d
		}
	}
	if free == 0 && rest != 1 {
		return nil, invalid("dims", "a grid of %v has %d ranks, not %d; give 0 for a dimension to choose", dims, n/rest, n)
	}
	search := factoring{divisors: divisorsOf(rest), count: free}
	search.try(nil, rest)
	filled, chosen := slices.Clone(dims), search.best
	for i, d := range filled {
		if d == 0 {
			filled[i], chosen = chosen[0], chosen[1:]
		}
	}
	return filled, nil
}

func divisorsOf(n int) []int {
	var divisors []int
	for d := 1; d <= n/d; d++ {
		if n%d == 0 {
			divisors = append(divisors, d, n/d)
		}
	}
	slices.Sort(divisors)
	return slices.Compact(divisors)
}

// A factoring searches for the factors whose largest and smallest differ least. Handing out primes greedily does not
// find them: it makes 72 into 12 by 6.
type factoring struct {
	divisors []int
	count    int
	best     []int
}

func spread(factors []int) int { return factors[0] - factors[len(factors)-1] }

func (f *factoring) largestPrime(n int) (prime int) {
	for _, d := range f.divisors[1:] {
		for ; n%d == 0; n /= d {
			prime = d
		}
		if n == 1 {
			break
		}
	}
	return prime
}

// try extends descending factors in every way that leaves rest.
func (f *factoring) try(factors []int, rest int) {
	left := f.count - len(factors)
	if rest == 1 && f.count > 0 {
		if all := slices.Concat(factors, slices.Repeat([]int{1}, left)); f.best == nil || spread(all) < spread(f.best) {
			f.best = all
		}
		return
	}
	// The next factor is the largest of those left, so no prime of rest is above it.
	least, _ := slices.BinarySearch(f.divisors, f.largestPrime(rest))
	for _, d := range f.divisors[least:] {
		if left == 0 || len(factors) > 0 && d > factors[len(factors)-1] {
			return
		}
		// No later factor is larger than d, and the last is no larger than their geometric mean.
		if d == 1 || rest%d != 0 || math.Pow(float64(d), float64(left)) < float64(rest) {
			continue
		}
		next, smallest := slices.Concat(factors, []int{d}), d
		if left > 1 {
			smallest = int(math.Pow(float64(rest/d), 1/float64(left-1)) + 1e-6)
		}
		if f.best == nil || next[0]-smallest < spread(f.best) {
			f.try(next, rest/d)
		}
	}
}
