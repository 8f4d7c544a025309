package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

const testSteps = 20

// valueAfter computes the job's state without ranks.
func valueAfter(steps int) (value uint64) {
	for range steps {
		value = share(value, 0, 1)
	}
	return value
}

var result = fmt.Sprintf("result %016x", valueAfter(testSteps))

// resumeFrom returns what is printed when each rank has done its own number of steps.
func resumeFrom(t *testing.T, steps ...int) string {
	var out strings.Builder
	commtest.Run(t, len(steps), func(ctx context.Context, c *comm.Comm) error {
		step := steps[c.Rank()]
		j := job{steps: testSteps, out: &out, beforeStep: func(int) {}, step: step, value: valueAfter(min(step, testSteps))}
		return j.resume(ctx, c)
	})
	return out.String()
}

func TestRanksResumeFromTheNewestState(t *testing.T) {
	assert.Equal(t, "step 8: ranks = 3, lost []\n"+result+", lost []\n", resumeFrom(t, 7, 8, 7))
	assert.Equal(t, result+", lost []\n", resumeFrom(t, testSteps-1, testSteps))
}

func TestResultIsNotPrintedAgain(t *testing.T) {
	assert.Empty(t, resumeFrom(t, testSteps, testSteps+1))
}

func TestRanksThatLeaveEarlyAreLost(t *testing.T) {
	cs, err := comm.Local(t.Context(), 3)
	require.NoError(t, err)
	require.NoError(t, cs[1].Close())
	var out strings.Builder
	var ranks sync.WaitGroup
	for _, c := range []*comm.Comm{cs[0], cs[2]} {
		ranks.Go(func() {
			j := job{steps: testSteps, out: &out, beforeStep: func(int) {}}
			assert.NoError(t, j.run(t.Context(), c))
		})
	}
	ranks.Wait()
	assert.Equal(t, "step 0: ranks = 2, lost [1]\n"+result+", lost [1]\n", out.String())
}

func TestBadDoomsAreRefused(t *testing.T) {
	for _, text := range []string{"", "2", "2@", "@3", "-1@3", "1@-3", "1@2@3"} {
		_, err := parseDoom(text)
		assert.Error(t, err, text)
	}
}
