package kernel

// Op is a built-in reduction. The zero Op means none.
type Op struct{ code uint8 }

// The codes index the tables of kernels.
const (
	codeSum = iota + 1
	codeProd
	codeMin
	codeMax
	codeAvg
	codeLimit
)

// The built-in reductions. Package op documents their semantics.
var (
	Sum  = Op{codeSum}
	Prod = Op{codeProd}
	Min  = Op{codeMin}
	Max  = Op{codeMax}
	Avg  = Op{codeAvg}
)

var opNames = [codeLimit]string{"none", "sum", "prod", "min", "max", "avg"}

// String returns "sum", "prod", "min", "max" or "avg", or "none" for the zero Op.
func (o Op) String() string { return opNames[o.code] }
