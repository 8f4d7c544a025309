package comm_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

// runTogether makes one call on every rank, and requires that it succeeds.
func runTogether(ctx context.Context, t *testing.T, comms []*comm.Comm, call func(rank int) comm.Call) {
	t.Helper()
	require.NoError(t, errors.Join(onAll(ctx, comms, call)...))
}

// requireRefused checks that a mistake which all ranks make is explained, however it is run, and harms nothing.
func requireRefused(ctx context.Context, t *testing.T, comms []*comm.Comm, want string, calls func(rank int) []comm.Call) {
	t.Helper()
	for rank, c := range comms {
		_, err := c.Prepare(calls(rank)...)
		requireError(t, err, comm.ErrInvalid, comm.NoRank, want)
		requireError(t, c.Do(ctx, calls(rank)...), comm.ErrInvalid, comm.NoRank, want)
		requireError(t, c.Start(ctx, calls(rank)...).Wait(), comm.ErrInvalid, comm.NoRank, want)
	}
	requireUsable(ctx, t, comms)
}

// requireAllRefused is requireRefused for calls that are the same on every rank, by what their errors must say.
func requireAllRefused(ctx context.Context, t *testing.T, comms []*comm.Comm, mistakes map[string]comm.Call) {
	t.Helper()
	for want, call := range mistakes {
		requireRefused(ctx, t, comms, want, func(int) []comm.Call { return []comm.Call{call} })
	}
}

// requireDisagreement checks that a call ends in ErrMismatch on every rank: at once or, on one that had finished its
// part, at the next call. It returns the errors of the call itself.
func requireDisagreement(ctx context.Context, t *testing.T, comms []*comm.Comm, call func(rank int) comm.Call) []error {
	t.Helper()
	errs := onAll(ctx, comms, call)
	for rank, later := range onAll(ctx, comms, func(int) comm.Call { return comm.Barrier() }) {
		require.ErrorIs(t, later, comm.ErrMismatch, "rank %d", rank)
		if errs[rank] != nil {
			require.ErrorIs(t, errs[rank], comm.ErrMismatch, "rank %d", rank)
		}
	}
	return errs
}

// rowsOf returns n slices of a length.
func rowsOf[T any](n, length int) [][]T {
	rows := make([][]T, n)
	for i := range rows {
		rows[i] = make([]T, length)
	}
	return rows
}

// countingFrom returns n consecutive numbers.
func countingFrom[T int | int32 | float64 | byte](first T, n int) []T {
	numbers := make([]T, n)
	for i := range numbers {
		numbers[i] = first + T(i)
	}
	return numbers
}
