package op_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/op"
)

func TestApplyAveragesLongSlicesInPlace(t *testing.T) {
	const n = 1500
	a, b, want := make([]int64, n), make([]int64, n), make([]int64, n)
	for i := range int64(n) {
		a[i], b[i], want[i] = math.MaxInt64-i, math.MaxInt64-3*i, math.MaxInt64-2*i
	}
	require.NoError(t, op.Apply(b, a, b, op.Avg))
	assert.Equal(t, want, b)
}

func TestApplyAccepts(t *testing.T) {
	type celsius float32
	s := []celsius{1, 2, 3, 0, 0}
	require.NoError(t, op.Apply(s[3:], s[:2], s[1:3], op.Sum), "inputs that overlap each other")
	assert.Equal(t, []celsius{1, 2, 3, 3, 5}, s)
	for _, o := range op.Arithmetic() {
		assert.NoError(t, op.Apply[int](nil, nil, []int{}, o), "empty slices")
	}
}

func TestApplyRejects(t *testing.T) {
	s, other := []complex64{1, 2, 3}, []complex64{4, 5}
	require.ErrorContains(t, op.Apply(s, s, other, op.Sum), "3, 3 and 2 elements")
	require.ErrorContains(t, op.Apply(s, nil, s, op.Sum), "3, 0 and 3 elements")
	require.ErrorContains(t, op.Apply(s[1:], s[:2], other, op.Sum), "partly overlaps")
	require.ErrorContains(t, op.Apply(s[:2], other, s[1:], op.Sum), "partly overlaps")
	require.ErrorContains(t, op.Apply(s, s, s, op.Op{}), "no reduction given")
	require.ErrorContains(t, op.Apply(s, s, s, op.Min), "complex numbers have no order")
	assert.Equal(t, []complex64{1, 2, 3}, s)
}

func TestApplyDoesNotAllocate(t *testing.T) {
	s := make([]float32, 100)
	var err error
	assert.Zero(t, testing.AllocsPerRun(10, func() { err = op.Apply(s, s, s, op.Sum) }))
	assert.NoError(t, err)
}
