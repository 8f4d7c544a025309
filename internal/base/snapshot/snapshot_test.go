package snapshot

import (
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type node struct {
	Value int
	Next  *node
}

type state struct {
	Step        int
	Front, Back []float32
	Layers      map[string][]int
	Ring        *node
	Boxed       any
	Total       *big.Int
	Random      rand.PCG
	Times       map[int]time.Time
	Rows        [2][]string
}

func newState() *state {
	s := &state{
		Step: 1, Front: []float32{1, 2}, Back: []float32{3, 4}, Layers: map[string][]int{"a": {5}}, Ring: &node{Value: 6},
		Boxed: []int{7}, Total: big.NewInt(8), Random: *rand.NewPCG(9, 10), Times: map[int]time.Time{0: time.Unix(11, 0)}, Rows: [2][]string{{"b"}},
	}
	s.Ring.Next = s.Ring
	return s
}

func TestEveryChangeIsUndoneWhereItWasMade(t *testing.T) {
	var saved Snapshot
	s := newState()
	front := s.Front
	for range 3 {
		require.NoError(t, saved.Save(s))
		for range 2 {
			s.Front[0], s.Layers["a"][0], s.Layers["c"], s.Ring.Value, s.Boxed.([]int)[0], s.Rows[0][0] = -1, -1, nil, -1, -1, ""
			s.Step, s.Front, s.Ring, s.Times[0] = 2, s.Back, nil, time.Time{}
			s.Total.Neg(s.Total.Add(s.Total, s.Total))
			s.Random.Uint64()
			require.NoError(t, saved.Restore())
			assert.Equal(t, newState(), s)
			assert.Same(t, &front[0], &s.Front[0])
		}
	}
}

func TestALongSliceIsCopiedIntoTheSameMemoryEachTime(t *testing.T) {
	var saved Snapshot
	weights := make([]float32, 1000)
	require.NoError(t, saved.Save(&weights))
	first := saved.pieces[1].saved.Pointer()
	require.NoError(t, saved.Save(&weights))
	assert.Equal(t, first, saved.pieces[1].saved.Pointer())
}

func TestWhatGobWouldDropIsRefused(t *testing.T) {
	require.ErrorContains(t, new(Snapshot).Save(&[]struct{ A, b int }{{}}), "the field b of")
	require.ErrorContains(t, new(Snapshot).Save(&struct{ F func() }{}), "a func() cannot be saved")
}
