package kernel

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tutti/tutti/datatype"
)

func add[T integer | float](a, b T) T { return a + b }

func checkWide[H half](t *testing.T, round func(float32) H) {
	widen := func(_ int, x H) float32 { return x.Float32() }
	narrow := func(x float32) H { return round(canonical(x)) }
	rapid.Check(t, func(t *rapid.T) {
		in := drawInputs[H](t)
		requireSameBits(t, scalarFold(in, widen, add, narrow), fold(t, Sum.Wide(), in...))
		requireSameBits(t, scalarFold(in, widen, func(a, b float32) float32 { return a * b }, narrow), fold(t, Prod.Wide(), in...))
	})
}

func TestWideRoundsOnce(t *testing.T) {
	withPortable(t, func(t *testing.T) {
		checkWide(t, datatype.NewFloat16)
		checkWide(t, datatype.NewBFloat16)
	})
}

func BenchmarkWide(b *testing.B) { benchmarkFamily[datatype.Float16](b, Sum.Wide()) }
