package commtest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

// recorder is a test whose failures are only noted.
type recorder struct {
	testing.TB
	deadline time.Time
	failures []string
}

func (r *recorder) Error(args ...any)           { r.failures = append(r.failures, fmt.Sprint(args...)) }
func (r *recorder) Fatal(args ...any)           { r.Error(args...) }
func (r *recorder) Deadline() (time.Time, bool) { return r.deadline, !r.deadline.IsZero() }

func TestEveryRankRunsOnce(t *testing.T) {
	runs := make([]int, 5)
	commtest.Run(t, 5, func(ctx context.Context, c *comm.Comm) error {
		runs[c.Rank()] += c.Size()
		return c.Do(ctx, comm.Barrier())
	})
	assert.Equal(t, []int{5, 5, 5, 5, 5}, runs)
}

func TestTheCauseIsReportedFirstAndNobodyHangs(t *testing.T) {
	for want, fail := range map[string]func() error{
		"rank 1: no data":                   func() error { return errors.New("no data") },
		"rank 1: panic: oops":               func() error { panic("oops") },
		"rank 1 closed its communicator wh": func() error { runtime.Goexit(); return nil }, // as t.FailNow does
	} {
		r := &recorder{TB: t}
		commtest.Run(r, 3, func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 1 {
				return fail()
			}
			return c.Do(ctx, comm.Barrier())
		})
		require.GreaterOrEqual(t, len(r.failures), 2)
		assert.Contains(t, r.failures[0], want)
	}
}

func TestADeadlockIsReportedBeforeTheTestsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{TB: t, deadline: time.Now().Add(time.Second)}
		commtest.Run(r, 1, func(ctx context.Context, c *comm.Comm) error { return c.Do(ctx, comm.Recv([]int{0}, 0, 0)) })
		require.Len(t, r.failures, 1)
		assert.Contains(t, r.failures[0], "deadline exceeded")
		assert.Equal(t, 100*time.Millisecond, time.Until(r.deadline))
	})
}
