package element

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var someBasics = []reflect.Type{
	reflect.TypeFor[bool](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](),
	reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[complex64](),
}

func structOf(types []reflect.Type) reflect.Type {
	var fields []reflect.StructField
	for i, t := range types {
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: t})
	}
	return reflect.StructOf(fields)
}

// packedOf returns the type of a layout that lists these, and its length.
func packedOf(types []reflect.Type) (t *Type, bytes int) {
	var stretches []Stretch
	for _, basic := range types {
		stretches, bytes = append(stretches, Stretch{For(basic), int(basic.Size())}), bytes+int(basic.Size())
	}
	return Join(stretches), bytes
}

func randomBasics(random *rand.Rand) []reflect.Type {
	types := make([]reflect.Type, 1+random.IntN(4))
	for i := range types {
		types[i] = someBasics[random.IntN(len(someBasics))]
	}
	return types
}

func TestAMessageMatchesIfItIsAPrefix(t *testing.T) {
	random, matched := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		sent, wanted := slices.Repeat(randomBasics(random), 1+random.IntN(2)), slices.Repeat(randomBasics(random), 8)
		from, bytes := packedOf(sent)
		to, _ := packedOf(wanted)
		_, ok := to.Match(from.ID, bytes, nil)
		require.Equal(t, slices.Equal(sent, wanted[:len(sent)]), ok, "%v into %v", sent, wanted)
		if ok {
			matched++
		}
	}
	require.Greater(t, matched, 100)
}

func TestPaddingIsAddedAndRemoved(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		basics, n := randomBasics(random), 1+random.IntN(3)
		whole := structOf(basics)
		padded, packed := make([]byte, n*int(whole.Size())), []byte(nil)
		for i := range n {
			for field := range whole.Fields() {
				for j := range field.Type.Size() {
					packed = append(packed, byte(1+random.IntN(255)))
					padded[uintptr(i)*whole.Size()+field.Offset+j] = packed[len(packed)-1]
				}
			}
		}
		receive := func(to, from *Type, message []byte) []byte {
			m, ok := to.Match(from.ID, len(message), nil)
			require.True(t, ok && to.Fills(m.Bytes), "%d of %v", n, whole)
			if !m.Repads() {
				return message
			}
			got := make([]byte, m.Bytes)
			m.Repad(got, slices.Clone(message))
			return got
		}
		layout, _ := packedOf(slices.Repeat(basics, 3))
		require.Equal(t, padded, receive(For(whole), layout, packed), "%v", whole)
		require.Equal(t, packed, receive(layout, For(whole), padded), "%v", whole)
	}
}
