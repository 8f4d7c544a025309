package call

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
)

func TestClashesAgreesWithComparingAllPairs(t *testing.T) {
	memory, random := make([]byte, 64), rand.New(rand.NewPCG(1, 1))
	var x Overlaps
	for range 500 {
		x.Extents = x.Extents[:0]
		for range 6 {
			from := random.IntN(56)
			x.Extents = AppendExtent(x.Extents, memory[from:][:random.IntN(8)], nil, random.IntN(4), random.IntN(2) == 0)
		}
		want := 0
		for i, a := range x.Extents {
			for _, b := range x.Extents[:i] {
				if a.Owner != b.Owner && (a.Written || b.Written) && a.From < b.to && b.From < a.to {
					want++
				}
			}
		}
		for range x.Clashes {
			want--
		}
		require.Zero(t, want)
	}
}

func TestOnlyTheOwnBlockMayOverlap(t *testing.T) {
	dst := make([]byte, 6)
	c := Call{Collective: sched.AllGather, Elem: element.Byte, Dst: dst, Src: dst[2:4]}
	inPlace, err := CheckInPlace(&c, 1)
	require.NoError(t, err)
	assert.True(t, inPlace)
	_, err = CheckInPlace(&c, 0)
	require.ErrorContains(t, err, "pass this rank's block of dst as src")
}

func TestAnErrorHasOnlyTheKindsOfItsOwnCommunicator(t *testing.T) {
	elsewhere := Fatal(ErrPeerLost, ErrPeerLost)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(elsewhere)
	err := Cancelled(ctx, 3)
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, ErrFailed)
	require.NotErrorIs(t, err, ErrPeerLost)

	err = Fatal(err, Mismatch.Blame(1, "why").Err())
	require.ErrorIs(t, err, ErrFailed)
	require.ErrorIs(t, err, ErrMismatch)
}
