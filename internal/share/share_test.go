package share

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
)

func TestAllocIsZeroedAndAligned(t *testing.T) {
	var l Lender
	defer l.Close()
	assert.Empty(t, l.Alloc(0))
	assert.Empty(t, l.Alloc(-1))
	for _, size := range []int{1, 3, 12, 100, minShared - 1, minShared, minShared + 1, 5<<20 + 1} {
		buf := l.Alloc(size)
		require.Equal(t, make([]byte, size), buf)
		assert.Equal(t, size, cap(buf))
		assert.Zero(t, element.Address(buf)%8)
		loan, ok := l.Lend(buf, false, new(Note))
		assert.Equal(t, supported && size >= minShared, ok, size)
		assert.Equal(t, ok, loan != Loan{})
		loan.End()
	}
}

func TestZeroValues(t *testing.T) {
	var l Lender
	assert.False(t, l.Any())
	assert.False(t, l.Covers(make([]byte, 1), false))
	l.Close()

	var b Borrower
	v, err := b.Open(new(Note), 0)
	require.ErrorIs(t, err, errDamaged)
	assert.Nil(t, v.Bytes())
	assert.False(t, v.Valid())
	require.ErrorIs(t, v.Read(make([]byte, 1), 0), errRange)
	v.Close()
	b.Close()
}
