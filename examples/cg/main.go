// Cg is the conjugate-gradient kernel of the NAS Parallel Benchmarks. It estimates an eigenvalue, zeta, of a random
// sparse matrix, and fails unless that is the published value.
//
// Each rank holds some rows of the matrix and the same part of every vector. All communication is in solver.go:
// an allgather with uneven counts for a matrix product, and an allreduce for a dot product.
//
//	tutti run -n 3 ./examples/cg --class A
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/tutti/tutti/comm"
)

// A class is one of the benchmark's problem sizes.
type class struct {
	order   int // rows of the matrix
	entries int // of each random vector that the matrix is built from
	shift   float64
	zeta    float64 // as published
}

var classes = map[string]class{
	"S": {order: 1400, entries: 7, shift: 10, zeta: 8.5971775078648},
	"W": {order: 7000, entries: 8, shift: 12, zeta: 10.362595087124},
	"A": {order: 14000, entries: 11, shift: 20, zeta: 17.130235054029},
}

const tolerance = 1e-10

func main() {
	log.SetFlags(0)
	name := flag.String("class", "S", "problem size: S, W or A")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: choose the size with --class", flag.Arg(0))
	}
	problem, ok := classes[*name]
	if !ok {
		log.Fatalf("--class is %q: give S, W or A", *name)
	}

	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, c, problem, os.Stdout), c.Close()); err != nil {
		log.Fatal(err)
	}
}

// run solves the problem. Rank 0 alone reports and judges, so that no other rank's exit can cut its output short.
func run(ctx context.Context, c *comm.Comm, problem class, out io.Writer) error {
	s, err := newSolver(c, problem)
	if err != nil {
		return err
	}
	estimate, err := s.inverseIteration(ctx)
	if err != nil || c.Rank() != 0 {
		return err
	}

	zeta := problem.shift + estimate
	miss := math.Abs(zeta - problem.zeta)
	fmt.Fprintf(out, "NAS CG on %d rows, ranks = %d\n", problem.order, c.Size())
	fmt.Fprintf(out, "zeta = %.13f\n", zeta)
	if math.IsNaN(miss) || miss > tolerance {
		return fmt.Errorf("verification failed: %.1e from the published %v, tolerance %.0e", miss, problem.zeta, tolerance)
	}
	fmt.Fprintf(out, "verified: %.1e from the published value, tolerance %.0e\n", miss, tolerance)
	return nil
}
