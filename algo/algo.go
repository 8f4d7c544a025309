// Package algo holds the collective algorithms and the table that chooses among them.
//
// Programs need it only to force an algorithm, as in comm.AllReduce(dst, src, op.Sum).Using(algo.Ring).
// Every algorithm works for any number of ranks. In the costs given, p is that number, n is the length of the
// longer buffer, and lg is the base-2 logarithm, rounded up.
package algo

import (
	"fmt"
	"strings"

	"github.com/tutti/tutti/internal/sched"
)

// An Algorithm is a way of doing some of the collectives. The zero value acts as [Auto].
type Algorithm sched.Algorithm

func define(name string, methods sched.Methods) Algorithm {
	return Algorithm(sched.Define(name, methods))
}

// String returns the name that [Parse] takes.
func (a Algorithm) String() string {
	if a == (Algorithm{}) {
		a = Auto
	}
	return sched.Algorithm(a).String()
}

// All returns every algorithm but [Auto].
func All() []Algorithm {
	return []Algorithm{Ring, Binomial, KNomial, Pipelined, DoubleBinary, Bruck, Doubling, Halving, Pairwise}
}

// For returns the algorithms that do a collective: "allreduce", "reduce", "broadcast", "allgather",
// "reducescatter", "alltoall" or "barrier".
func For(collective string) []Algorithm {
	var found []Algorithm
	for _, c := range sched.Collectives() {
		for _, a := range All() {
			if _, ok := sched.Algorithm(a).Method(c); ok && c.String() == collective {
				found = append(found, a)
			}
		}
	}
	return found
}

// Parse returns the algorithm with that name.
func Parse(name string) (Algorithm, error) {
	choices := append([]Algorithm{Auto}, All()...)
	for _, a := range choices {
		if strings.EqualFold(name, a.String()) {
			return a, nil
		}
	}
	return Algorithm{}, fmt.Errorf("unknown algorithm %q: choose from %v", name, choices)
}
