package kernel

import "github.com/tutti/tutti/datatype"

// combiners lists one type's kernels by operation code; nil where it has none.
type combiners [codeAvg]Func

var portableCombiners = [typeLimit]combiners{
	datatype.Int8:       integerCombiners[int8](),
	datatype.Int16:      integerCombiners[int16](),
	datatype.Int32:      integerCombiners[int32](),
	datatype.Int64:      integerCombiners[int64](),
	datatype.Uint8:      integerCombiners[uint8](),
	datatype.Uint16:     integerCombiners[uint16](),
	datatype.Uint32:     integerCombiners[uint32](),
	datatype.Uint64:     integerCombiners[uint64](),
	datatype.Half:       halfCombiners(combineFloat16s),
	datatype.BHalf:      halfCombiners(combineBFloat16s),
	datatype.Float32:    floatCombiners[float32](),
	datatype.Float64:    floatCombiners[float64](),
	datatype.Complex64:  {codeSum: sumFloats[float32], codeProd: prodComplex[float32]},
	datatype.Complex128: {codeSum: sumFloats[float64], codeProd: prodComplex[float64]},
}

// averages says how Avg carries each type: as so many lanes of another.
var averages = [typeLimit]struct {
	lanes         int
	lane          datatype.Type
	widen, narrow converter
}{
	datatype.Int8:       {1, datatype.Int32, widenIntegers[int8, int32], narrowIntegers[int8, int32]},
	datatype.Int16:      {1, datatype.Int32, widenIntegers[int16, int32], narrowIntegers[int16, int32]},
	datatype.Int32:      {1, datatype.Int64, widenIntegers[int32, int64], narrowIntegers[int32, int64]},
	datatype.Int64:      {2, datatype.Int64, splitIntegers[int64], joinIntegers[int64]},
	datatype.Uint8:      {1, datatype.Uint32, widenIntegers[uint8, uint32], narrowIntegers[uint8, uint32]},
	datatype.Uint16:     {1, datatype.Uint32, widenIntegers[uint16, uint32], narrowIntegers[uint16, uint32]},
	datatype.Uint32:     {1, datatype.Uint64, widenIntegers[uint32, uint64], narrowIntegers[uint32, uint64]},
	datatype.Uint64:     {2, datatype.Uint64, splitIntegers[uint64], joinIntegers[uint64]},
	datatype.Half:       {1, datatype.Float32, widenFloat16s, narrowFloat16s},
	datatype.BHalf:      {1, datatype.Float32, widenBFloat16s, narrowBFloat16s},
	datatype.Float32:    {1, datatype.Float32, widenFloats[float32], narrowFloats[float32]},
	datatype.Float64:    {1, datatype.Float64, widenFloats[float64], narrowFloats[float64]},
	datatype.Complex64:  {2, datatype.Float32, widenFloats[float32], narrowFloats[float32]},
	datatype.Complex128: {2, datatype.Float64, widenFloats[float64], narrowFloats[float64]},
}

func portableTable() *table {
	var all table
	for _, t := range datatype.All() {
		for code, combine := range portableCombiners[t] {
			all[code][t] = Reduction{Combine: combine, Size: t.Size()}
		}
		avg := averages[t]
		all[codeAvg][t] = Reduction{
			Combine: portableCombiners[avg.lane][codeSum],
			Size:    avg.lanes * avg.lane.Size(),
			Widen:   avg.widen,
			Narrow:  avg.narrow,
		}
	}
	all.addBitwise(andBytes, orBytes, xorBytes)
	all.addWide(roundFloat16s)
	return &all
}

func integerCombiners[T integer]() combiners {
	return combiners{codeSum: sumIntegers[T], codeProd: prodIntegers[T], codeMin: minIntegers[T], codeMax: maxIntegers[T]}
}

func floatCombiners[T float]() combiners {
	return combiners{codeSum: sumFloats[T], codeProd: prodFloats[T], codeMin: minFloats[T], codeMax: maxFloats[T]}
}

func halfCombiners(combine func(Op) Func) combiners {
	return combiners{codeSum: combine(Sum), codeProd: combine(Prod), codeMin: combine(Min), codeMax: combine(Max)}
}
