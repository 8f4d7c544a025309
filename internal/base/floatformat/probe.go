package floatformat

import (
	"encoding/binary"
	"slices"
)

// minSamples is how many patterns a method must convert without a panic for its answers to count.
const minSamples = 8

// A sample is a bit pattern, and the number that it converts to.
type sample struct {
	bits  uint64
	value float64
}

// conversionOf returns the method with which a pointer converts its value to a float, or nil.
// Looking methods up by reflection would make the linker keep every one in the program.
func conversionOf(pointer any) func() float64 {
	switch p := pointer.(type) {
	case interface{ Float64() float64 }:
		return p.Float64
	case interface{ Float32() float32 }:
		return func() float64 { return float64(p.Float32()) }
	case interface{ ToFloat64() float64 }:
		return p.ToFloat64
	case interface{ ToFloat32() float32 }:
		return func() float64 { return float64(p.ToFloat32()) }
	case interface{ Float64() (float64, error) }:
		return func() float64 { return valueOf(p.Float64()) }
	case interface{ Float32() (float32, error) }:
		return func() float64 { return valueOf(p.Float32()) }
	case interface{ Float64() (float64, bool) }:
		return func() float64 { return valueOf(p.Float64()) }
	case interface{ Float32() (float32, bool) }:
		return func() float64 { return valueOf(p.Float32()) }
	}
	return nil
}

// valueOf drops the result that says whether a conversion was exact.
func valueOf[F float32 | float64, Exact any](value F, _ Exact) float64 { return float64(value) }

// probe stores bit patterns in the memory of a value, and returns what convert makes of them.
// It leaves out those at which convert panics, as one that checks its range may.
func probe(value []byte, convert func() float64) (samples []sample) {
	if !slices.Contains([]int{1, 2, 4, 8}, len(value)) {
		return nil
	}
	try := func(pattern uint64) {
		defer func() { _ = recover() }()
		store(value, pattern)
		samples = append(samples, sample{pattern, convert()})
	}
	for _, pattern := range patterns(8 * len(value)) {
		try(pattern)
	}
	return samples
}

// patterns has every top byte, where floats keep their signs and exponents, above zeros and above scattered bits.
// It also has the smallest integers.
func patterns(bits int) []uint64 {
	const scatter = 0x9e3779b97f4a7c15
	var all []uint64
	for b := range uint64(256) {
		top := b << (bits - 8)
		all = append(all, b, top, top|b*scatter>>(72-bits))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func store(value []byte, pattern uint64) {
	switch len(value) {
	case 1:
		value[0] = byte(pattern)
	case 2:
		binary.NativeEndian.PutUint16(value, uint16(pattern))
	case 4:
		binary.NativeEndian.PutUint32(value, uint32(pattern))
	default:
		binary.NativeEndian.PutUint64(value, pattern)
	}
}
