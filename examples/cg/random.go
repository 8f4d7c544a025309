package main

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
