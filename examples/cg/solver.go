package main

import (
	"context"
	"math"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// The benchmark fixes the amount of work, and has no test of convergence.
const (
	inverseSteps  = 15
	gradientSteps = 25
)

// A solver is one rank's share of the problem. The vectors that its methods take and return have one element for each
// of this rank's rows.
type solver struct {
	c     *comm.Comm
	rows  matrix
	whole []float64   // room for a whole vector
	parts [][]float64 // whole, cut by rank
}

func newSolver(c *comm.Comm, problem class) (*solver, error) {
	firstRow := func(rank int) int { return rank * problem.order / c.Size() }
	counts := make([]int, c.Size())
	for rank := range counts {
		counts[rank] = firstRow(rank+1) - firstRow(rank)
	}
	whole := make([]float64, problem.order)
	parts, err := comm.Cut(whole, counts...)
	if err != nil {
		return nil, err
	}
	rows := generate(problem, firstRow(c.Rank()), counts[c.Rank()])
	return &solver{c: c, rows: rows, whole: whole, parts: parts}, nil
}

// multiply sets dst to the matrix times x. A row may have entries in any column, so every rank needs all of x.
func (s *solver) multiply(ctx context.Context, dst, x []float64) error {
	if err := s.c.Do(ctx, comm.AllGatherV(s.parts, x)); err != nil {
		return err
	}
	s.rows.multiply(dst, s.whole)
	return nil
}

// dot returns the dot product of two vectors, with the same bits on every rank.
func (s *solver) dot(ctx context.Context, x, y []float64) (float64, error) {
	sum := 0.0
	for i := range x {
		sum += x[i] * y[i]
	}
	return comm.AllReduceOne(ctx, s.c, sum, op.Sum)
}

// inverseIteration estimates the eigenvalue that is nearest to zero.
func (s *solver) inverseIteration(ctx context.Context) (eigenvalue float64, err error) {
	x := slices.Repeat([]float64{1}, len(s.rows))
	for range inverseSteps {
		z, err := s.conjugateGradient(ctx, x)
		if err != nil {
			return 0, err
		}
		xz, err := s.dot(ctx, x, z)
		if err != nil {
			return 0, err
		}
		zz, err := s.dot(ctx, z, z)
		if err != nil {
			return 0, err
		}
		eigenvalue = 1 / xz
		for i := range x {
			x[i] = z[i] / math.Sqrt(zz)
		}
	}
	return eigenvalue, nil
}

// conjugateGradient returns an approximate solution z of Az = x.
func (s *solver) conjugateGradient(ctx context.Context, x []float64) ([]float64, error) {
	z, product := make([]float64, len(x)), make([]float64, len(x))
	residual, direction := slices.Clone(x), slices.Clone(x)
	rho, err := s.dot(ctx, residual, residual)
	if err != nil {
		return nil, err
	}
	for range gradientSteps {
		if err := s.multiply(ctx, product, direction); err != nil {
			return nil, err
		}
		curvature, err := s.dot(ctx, direction, product)
		if err != nil {
			return nil, err
		}
		alpha := rho / curvature
		for i := range z {
			z[i] += alpha * direction[i]
			residual[i] -= alpha * product[i]
		}
		nextRho, err := s.dot(ctx, residual, residual)
		if err != nil {
			return nil, err
		}
		beta := nextRho / rho
		for i := range direction {
			direction[i] = residual[i] + beta*direction[i]
		}
		rho = nextRho
	}
	return z, nil
}
