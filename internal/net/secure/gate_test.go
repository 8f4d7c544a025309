package secure

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullGateEvictsTheOldestAfterItsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		var evicted []int
		var leave []func()
		enter := func() {
			n := len(leave)
			leave = append(leave, g.Enter(func() { evicted = append(evicted, n) }))
		}
		assert.False(t, g.MakeRoom())
		start := time.Now()
		for range MaxPending {
			enter()
		}
		time.AfterFunc(grace/2, leave[0])
		enter()
		assert.Equal(t, grace/2, time.Since(start), "a place that comes free is taken at once")
		assert.Empty(t, evicted)

		enter()
		assert.Equal(t, grace, time.Since(start))
		leave[0]()
		leave[1]() // neither frees a second place
		enter()
		assert.True(t, g.MakeRoom())
		assert.Equal(t, []int{1, 2, 3}, evicted)
	})
}

func TestRedialTriesAgainOnlyAfterAHangUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := func(ctx context.Context, after time.Duration, failure error) (n int) {
			_, err := Redial(ctx, func() (int, error) {
				n++
				time.Sleep(after)
				return 0, failure
			})
			require.Equal(t, failure == nil, err == nil)
			return n
		}
		assert.Equal(t, 1, attempts(t.Context(), grace, nil))
		assert.Equal(t, 1, attempts(t.Context(), grace, errors.New("wrong secret")))
		assert.Equal(t, maxAbrupt, attempts(t.Context(), 0, io.EOF))
		assert.Equal(t, maxAttempts, attempts(t.Context(), grace, io.EOF))
		ctx, cancel := context.WithTimeout(t.Context(), grace/2)
		defer cancel()
		assert.Equal(t, 1, attempts(ctx, grace, io.EOF))
	})
}
