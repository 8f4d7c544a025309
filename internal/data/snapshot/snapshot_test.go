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

func TestWhatGobWouldChangeIsRefused(t *testing.T) {
	flat, ring := make([]int, 4), &node{}
	ring.Next = ring
	for _, k := range []struct {
		state any
		want  string
	}{
		{&[]struct{ A, b int }{{}}, "the field b of"},
		{&struct{ F func() }{}, "a func() cannot be saved"},
		{&[][]int{flat, flat[3:]}, "share memory"},
		{ring, "share memory"},
		{&[]*int{new(int)}, "points to zero"},
		{&map[int]rand.PCG{0: {}}, "hold a pointer"},
		{&struct {
			rand.PCG
			Step int
		}{}, "give that field a name"},
	} {
		require.ErrorContains(t, new(Snapshot).Save(k.state), k.want)
	}
	require.NoError(t, new(Snapshot).Save(&[][]int{flat[:2], flat[2:], {}, {}}))
}
