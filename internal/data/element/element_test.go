package element

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
)

func TestNamedNumbersShareTheirDescription(t *testing.T) {
	type celsius float32
	assert.Same(t, Of[float32](), Of[celsius]())
	assert.Equal(t, datatype.BHalf, Of[datatype.BFloat16]().Number)
	assert.Equal(t, "float16", NameOf(Of[datatype.Float16]().ID))
}

func TestIDsFollowFieldsAndNotNames(t *testing.T) {
	type a struct {
		X float64
		N [2]int32
	}
	type renamed struct {
		Y float64
		M [2]int32
	}
	type retyped struct {
		X int64
		N [2]int32
	}
	require.NoError(t, Of[a]().Err)
	assert.Equal(t, Of[a]().ID, Of[renamed]().ID)
	assert.NotEqual(t, Of[a]().ID, Of[retyped]().ID)
	assert.NotEqual(t, Of[[1]datatype.Float16]().ID, Of[[1]datatype.BFloat16]().ID)
	assert.NotEqual(t, Of[bool]().ID, Byte.ID)
}

func TestPointersAreRefusedByFieldName(t *testing.T) {
	type label struct{ Text string }
	type particle struct {
		Mass   float64
		Labels [2]label
	}
	require.ErrorContains(t, Of[particle]().Err, "field Labels[0].Text (string) holds a pointer")
	require.ErrorContains(t, Of[time.Time]().Err, "field loc (*time.Location)")
	for _, refused := range []*Type{Of[string](), Of[[]int](), Of[*int](), Of[any](), Of[map[int]int](), Of[func()](), Of[chan int]()} {
		require.ErrorContains(t, refused.Err, "holds a pointer", refused.Name)
	}
	require.ErrorContains(t, Of[struct{}]().Err, "takes no memory")
}
