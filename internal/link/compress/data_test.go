package compress

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
)

// An element is a type of number, and how to draw one.
type element struct {
	name  string
	width int
	draw  func(*rand.Rand) uint64
}

func normal32(r *rand.Rand) uint64 { return uint64(math.Float32bits(float32(r.NormFloat64()))) }

var (
	float32s  = element{"float32", 4, normal32}
	uniform32 = element{"uniform float32", 4, func(r *rand.Rand) uint64 { return uint64(math.Float32bits(r.Float32())) }}
	float64s  = element{"float64", 8, func(r *rand.Rand) uint64 { return math.Float64bits(r.NormFloat64()) }}
	bfloat16s = element{"bfloat16", 2, func(r *rand.Rand) uint64 { return normal32(r) >> 16 }}
	int8s     = element{"int8", 1, (*rand.Rand).Uint64}
	int32s    = element{"int32", 4, (*rand.Rand).Uint64}
	int64s    = element{"int64", 8, (*rand.Rand).Uint64}
)

// scattered returns size bytes of elements, each of which is drawn with that probability and otherwise zero.
func (e element) scattered(size int, density float64) []byte {
	r := rand.New(rand.NewPCG(uint64(size), math.Float64bits(density)))
	data := make([]byte, size+8)
	for at := 0; at < size; at += e.width {
		if r.Float64() < density {
			binary.LittleEndian.PutUint64(data[at:], e.draw(r)&(math.MaxUint64>>(64-8*e.width)))
		}
	}
	return data[:size]
}

func noise(size int) []byte { return int64s.scattered(size, 1) }

// zeroRuns has dense stretches in a tenth of its length.
func zeroRuns(size int) []byte {
	data := float32s.scattered(size, 1)
	for at := 0; at < size; at += 30000 {
		clear(data[at:min(at+27000, size)])
	}
	return data
}

// counting is float32(i % period).
func counting(size, period int) (data []byte) {
	for i := range size / 4 {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(i%period)))
	}
	return data
}

func text(size int) (data []byte) {
	for i := 0; len(data) < size; i++ {
		data = fmt.Appendf(data, "rank %d finished step %d of the reduction\n", i%16, i/16)
	}
	return data[:size]
}

// A dataset is bytes, and the least ratio by which they must shrink.
type dataset struct {
	name  string
	data  []byte
	ratio float64
}

func datasets(size int) []dataset {
	return []dataset{
		{"float32 10%", float32s.scattered(size, 0.1), 9.5},
		{"float32 19%", float32s.scattered(size, 0.19), 5.2},
		{"float32 34%", float32s.scattered(size, 0.34), 3},
		{"float64 10%", float64s.scattered(size, 0.1), 9.3},
		{"bfloat16 10%", bfloat16s.scattered(size, 0.1), 9.7},
		{"int32 10%", int32s.scattered(size, 0.1), 8.3},
		{"int64 10%", int64s.scattered(size, 0.1), 8.8},
		{"int8 10%", int8s.scattered(size, 0.1), 6},
		{"zeros", make([]byte, size), 1000},
		{"runs of zeros", zeroRuns(size), 9},
		{"counting", counting(size, 1000), 12},
		{"text", text(size), 5},
		{"random bits", noise(size), 0.999},
		{"normal float32", float32s.scattered(size, 1), 0.999},
		{"uniform float32", uniform32.scattered(size, 1), 0.999},
	}
}
