package datatype_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/base/floatformat"
)

func assertOf[T datatype.Number](t *testing.T, names ...string) {
	t.Helper()
	typ := datatype.Of[T]()
	assert.Contains(t, names, typ.String())
	assert.Equal(t, int(reflect.TypeFor[T]().Size()), typ.Size(), "%v", typ)
	assert.Zero(t, testing.AllocsPerRun(10, func() { typ = datatype.Of[T]() }))
}

func TestOf(t *testing.T) {
	type celsius float32
	assertOf[int8](t, "int8")
	assertOf[int16](t, "int16")
	assertOf[int32](t, "int32")
	assertOf[int64](t, "int64")
	assertOf[uint8](t, "uint8")
	assertOf[uint16](t, "uint16")
	assertOf[uint32](t, "uint32")
	assertOf[uint64](t, "uint64")
	assertOf[int](t, "int32", "int64")
	assertOf[uint](t, "uint32", "uint64")
	assertOf[uintptr](t, "uint32", "uint64")
	assertOf[datatype.Float16](t, "float16")
	assertOf[datatype.BFloat16](t, "bfloat16")
	assertOf[float32](t, "float32")
	assertOf[celsius](t, "float32")
	assertOf[float64](t, "float64")
	assertOf[complex64](t, "complex64")
	assertOf[complex128](t, "complex128")
}

func TestParse(t *testing.T) {
	require.Len(t, datatype.All(), 14)
	names := map[string]datatype.Type{"half": datatype.Half, "float": datatype.Float32, "double": datatype.Float64}
	for _, typ := range datatype.All() {
		names[typ.String()] = typ
	}
	_, unknown := datatype.Parse("quad")
	for name, want := range names {
		got, err := datatype.Parse(name)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		require.ErrorContains(t, unknown, name)
	}
}

func TestInvalidTypes(t *testing.T) {
	assert.Zero(t, datatype.Type(0).Size())
	assert.Zero(t, datatype.Type(99).Size())
	assert.Equal(t, "Type(99)", datatype.Type(99).String())
}

func BenchmarkOf(b *testing.B) {
	for b.Loop() {
		datatype.Of[float32]()
	}
}

func TestAFloatFormatHasTheValueOfItsType(t *testing.T) {
	for format, want := range map[floatformat.Format]datatype.Type{
		floatformat.Float16: datatype.Half, floatformat.BFloat16: datatype.BHalf, floatformat.Float32: datatype.Float32, floatformat.Float64: datatype.Float64,
	} {
		assert.Equal(t, want, datatype.Type(format))
	}
}
