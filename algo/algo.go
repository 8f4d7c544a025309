// Package algo holds the collective algorithms and the table that chooses among them.
//
// Programs need it only to force an algorithm, as in comm.AllReduce(dst, src, op.Sum).Using(algo.Ring).
// Every algorithm works for any number of ranks. In the costs given, p is that number, n is the length of the
// longer buffer, H is the number of hosts, and lg is the base-2 logarithm, rounded up.
package algo

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/sched"
)

// An Algorithm is a way of doing some of the collectives. The zero value acts as [Auto].
//
// Its methods set parameters, and return values that are equal if the algorithm and the parameters are.
// A bad value, or a parameter that the algorithm does not have, fails the call that uses the result.
type Algorithm sched.Algorithm

func define(name string, methods sched.Methods) Algorithm {
	return Algorithm(sched.Define(name, methods))
}

func defineRadix(name string, standard int, methods func(radix int) sched.Methods) Algorithm {
	return Algorithm(sched.DefineRadix(name, standard, methods))
}

func (a Algorithm) orAuto() sched.Algorithm {
	if a == (Algorithm{}) {
		a = Auto
	}
	return sched.Algorithm(a)
}

// String returns the text that [Parse] takes.
func (a Algorithm) String() string { return a.orAuto().String() }

// All returns every algorithm but [Auto] and [Untuned].
func All() []Algorithm {
	return []Algorithm{
		Ring, Binomial, KNomial, Flat, Pipelined, DoubleBinary, Bruck, Doubling, Halving, Circulant, Pairwise, Folding, Arena, TwoLevel,
		BruckInline, NBX, ByAccumulate, ByReduceScatter, ByAllToAll,
	}
}

// For returns the algorithms that do a collective: "allreduce", "reduce", "broadcast", "allgather",
// "reducescatter", "alltoall", "barrier", "gather", "scatter", "scan" or "exscan"; or, with blocks of uneven lengths,
// "allgatherv", "reducescatterv", "alltoallv", "gatherv" or "scatterv"; or "sparse", for sparse exchange, or
// "sparsereducescatter".
func For(collective string) []Algorithm {
	name, uneven := strings.CutSuffix(collective, "v")
	byName := map[string]sched.Collective{"sparse": sched.SparseExchange, "sparsereducescatter": sched.SparseReduceScatter}
	for _, c := range sched.Collectives() {
		byName[c.String()] = c
	}
	var found []Algorithm
	for _, a := range All() {
		if sched.Algorithm(a).Does(sched.Query{Collective: byName[name], Uneven: uneven}) {
			found = append(found, a)
		}
	}
	return found
}

// Parse returns the algorithm that text describes: a name, and then any of the parameters radix, segment and upto,
// as in "ring" or "pipelined,radix=3,segment=32768".
func Parse(text string) (Algorithm, error) {
	fields := strings.Split(text, ",")
	choices := slices.Concat([]Algorithm{Auto}, All(), []Algorithm{Untuned})
	a, ok := named(choices, fields[0])
	if !ok {
		return Algorithm{}, fmt.Errorf("unknown algorithm %q: choose from %v", fields[0], choices)
	}
	for _, field := range fields[1:] {
		name, number, _ := strings.Cut(field, "=")
		p, ok := named(sched.Parameters(), name)
		if !ok {
			return Algorithm{}, fmt.Errorf("algorithm %q: unknown parameter %q: choose from %v", text, name, sched.Parameters())
		}
		value, err := strconv.Atoi(strings.TrimSpace(number))
		if err != nil {
			return Algorithm{}, fmt.Errorf("algorithm %q: %s needs a whole number, as in %[2]s=8", text, p)
		}
		a = a.with(p, value)
	}
	if err := sched.Algorithm(a).Check(); err != nil {
		return Algorithm{}, err
	}
	return a, nil
}

func named[T fmt.Stringer](choices []T, name string) (choice T, ok bool) {
	i := slices.IndexFunc(choices, func(c T) bool { return strings.EqualFold(strings.TrimSpace(name), c.String()) })
	if i < 0 {
		return choice, false
	}
	return choices[i], true
}
