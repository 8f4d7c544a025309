//go:build !noasm && !race

package kernel

import "github.com/tutti/tutti/datatype"

var neonCombiners = [typeLimit][codeAvg]vectorCombiner{
	datatype.Int8:       {codeSum: sum8NEON, codeProd: prod8NEON, codeMin: minInt8NEON, codeMax: maxInt8NEON},
	datatype.Int16:      {codeSum: sum16NEON, codeProd: prod16NEON, codeMin: minInt16NEON, codeMax: maxInt16NEON},
	datatype.Int32:      {codeSum: sum32NEON, codeProd: prod32NEON, codeMin: minInt32NEON, codeMax: maxInt32NEON},
	datatype.Int64:      {codeSum: sum64NEON, codeMin: minInt64NEON, codeMax: maxInt64NEON},
	datatype.Uint8:      {codeSum: sum8NEON, codeProd: prod8NEON, codeMin: minUint8NEON, codeMax: maxUint8NEON},
	datatype.Uint16:     {codeSum: sum16NEON, codeProd: prod16NEON, codeMin: minUint16NEON, codeMax: maxUint16NEON},
	datatype.Uint32:     {codeSum: sum32NEON, codeProd: prod32NEON, codeMin: minUint32NEON, codeMax: maxUint32NEON},
	datatype.Uint64:     {codeSum: sum64NEON, codeMin: minUint64NEON, codeMax: maxUint64NEON},
	datatype.Float32:    {codeSum: sumFloat32NEON, codeProd: prodFloat32NEON, codeMin: minFloat32NEON, codeMax: maxFloat32NEON},
	datatype.Float64:    {codeSum: sumFloat64NEON, codeProd: prodFloat64NEON, codeMin: minFloat64NEON, codeMax: maxFloat64NEON},
	datatype.Complex64:  {codeSum: sumFloat32NEON},
	datatype.Complex128: {codeSum: sumFloat64NEON},
}

// fastestTable asks the processor nothing, since Go needs NEON on arm64.
func fastestTable() (*table, string) {
	all := portableTable()
	all.addVectors(&neonCombiners, andNEON, orNEON, xorNEON)
	all.addWide(roundFloat16s) // again, to take up the new kernels for float32
	return all, "neon"
}

func sum8NEON(dst, a, b *byte, vectors int)
func sum16NEON(dst, a, b *byte, vectors int)
func sum32NEON(dst, a, b *byte, vectors int)
func sum64NEON(dst, a, b *byte, vectors int)
func prod8NEON(dst, a, b *byte, vectors int)
func prod16NEON(dst, a, b *byte, vectors int)
func prod32NEON(dst, a, b *byte, vectors int)
func minInt8NEON(dst, a, b *byte, vectors int)
func minInt16NEON(dst, a, b *byte, vectors int)
func minInt32NEON(dst, a, b *byte, vectors int)
func minInt64NEON(dst, a, b *byte, vectors int)
func minUint8NEON(dst, a, b *byte, vectors int)
func minUint16NEON(dst, a, b *byte, vectors int)
func minUint32NEON(dst, a, b *byte, vectors int)
func minUint64NEON(dst, a, b *byte, vectors int)
func maxInt8NEON(dst, a, b *byte, vectors int)
func maxInt16NEON(dst, a, b *byte, vectors int)
func maxInt32NEON(dst, a, b *byte, vectors int)
func maxInt64NEON(dst, a, b *byte, vectors int)
func maxUint8NEON(dst, a, b *byte, vectors int)
func maxUint16NEON(dst, a, b *byte, vectors int)
func maxUint32NEON(dst, a, b *byte, vectors int)
func maxUint64NEON(dst, a, b *byte, vectors int)
func sumFloat32NEON(dst, a, b *byte, vectors int)
func sumFloat64NEON(dst, a, b *byte, vectors int)
func prodFloat32NEON(dst, a, b *byte, vectors int)
func prodFloat64NEON(dst, a, b *byte, vectors int)
func minFloat32NEON(dst, a, b *byte, vectors int)
func minFloat64NEON(dst, a, b *byte, vectors int)
func maxFloat32NEON(dst, a, b *byte, vectors int)
func maxFloat64NEON(dst, a, b *byte, vectors int)
func andNEON(dst, a, b *byte, vectors int)
func orNEON(dst, a, b *byte, vectors int)
func xorNEON(dst, a, b *byte, vectors int)
