package kernel

import "github.com/tutti/tutti/datatype"

// row returns the row of the table that holds o's kernels for t.
func (o Op) row(t datatype.Type) uint8 {
	switch {
	case !o.has(flagWide) || !isHalf(t):
		return o.code
	case o.code == codeProd:
		return codeWideProd
	}
	return codeWideSum
}

// addWide fills the rows that carry 16-bit floats as float32. Avg over one rank
// scales by one, so its converters serve, except the one that keeps a Float16
// finite: a sum or product must be able to overflow.
func (all *table) addWide(toFloat16 converter) {
	narrow := [typeLimit]converter{datatype.Half: toFloat16, datatype.BHalf: unscaled(all[codeAvg][datatype.BHalf].Narrow)}
	for _, t := range []datatype.Type{datatype.Half, datatype.BHalf} {
		for wide, plain := range map[int]int{codeWideSum: codeSum, codeWideProd: codeProd} {
			r := all[plain][datatype.Float32]
			r.Widen, r.Narrow = unscaled(all[codeAvg][t].Widen), narrow[t]
			all[wide][t] = r
		}
	}
}

func unscaled(avg converter) converter {
	return func(dst, src []byte, _ int) { avg(dst, src, 1) }
}

func roundFloat16s(dst, src []byte, _ int) {
	d, s := view[datatype.Float16](dst), view[float32](src)
	for i := range d {
		store(&d[i], datatype.NewFloat16(canonical(load(&s[i]))))
	}
}
