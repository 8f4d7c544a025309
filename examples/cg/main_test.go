package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/test/long"
)

// output returns all that the ranks print, and fails the test if the run does not verify.
func output(t *testing.T, ranks int, problem class) string {
	t.Helper()
	var out strings.Builder
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		return run(ctx, c, problem, &out)
	})
	return out.String()
}

func TestClassSPrintsThePublishedDigitsOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds under the race detector")
	}
	for _, ranks := range long.Pick([]int{1, 3, 8}, []int{1, 2, 3, 4, 5, 6, 7, 8, 9}) {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			out := output(t, ranks, classes["S"])
			assert.Contains(t, out, "\nzeta = 8.5971775078648\n")
			assert.Equal(t, 1, strings.Count(out, "zeta"))
		})
	}
}

func TestLargerClassesVerify(t *testing.T) {
	long.Only(t)
	for _, name := range []string{"W", "A"} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, output(t, 3, classes[name]), "verified")
		})
	}
}

// tiny returns a quick problem, with the zeta that one rank finds.
func tiny(t *testing.T) class {
	t.Helper()
	problem := class{order: 50, entries: 3, shift: 10}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		s, err := newSolver(c, problem)
		if err != nil {
			return err
		}
		estimate, err := s.inverseIteration(ctx)
		problem.zeta = problem.shift + estimate
		return err
	})
	return problem
}

func TestUnevenSharesAgreeWithOneRank(t *testing.T) {
	assert.Contains(t, output(t, 3, tiny(t)), "verified")
}

func TestAMissIsAnError(t *testing.T) {
	problem := tiny(t)
	problem.zeta += 2 * tolerance
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		assert.ErrorContains(t, run(ctx, c, problem, io.Discard), "verification failed")
		return nil
	})
}
