package op_test

import (
	"fmt"
	"log"
	"math"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

func ExampleApply() {
	a, b := []int8{120, -3}, []int8{100, 0}
	dst := make([]int8, len(a))
	for _, o := range op.Arithmetic() {
		if err := op.Apply(dst, a, b, o); err != nil {
			log.Fatal(err)
		}
		fmt.Println(o, dst)
	}
	// Output:
	// sum [-36 -3]
	// prod [-32 0]
	// min [100 -3]
	// max [120 0]
	// avg [110 -1]
}

func ExampleParse() {
	fmt.Println(op.Parse("max"))
	fmt.Println(op.Parse("mean"))
	// Output:
	// max <nil>
	// none unknown reduction "mean": use one of sum, prod, min, max, avg, and, or, xor, land, lor, lxor, minloc, maxloc
}

func Example_bitwiseAndLogical() {
	a, b := []uint16{6, 2, 0}, []uint16{3, 4, 5}
	dst := make([]uint16, len(a))
	for _, o := range []op.Op{op.And, op.Xor, op.LogicalAnd, op.LogicalXor} {
		if err := op.Apply(dst, a, b, o); err != nil {
			log.Fatal(err)
		}
		fmt.Println(o, dst)
	}
	// Output:
	// and [2 0 0]
	// xor [5 6 5]
	// land [1 1 0]
	// lxor [0 0 1]
}

func ExampleLoc() {
	a := []op.Loc[float64]{{Value: 2.5, Index: 0}, {Value: 1, Index: 8}}
	b := []op.Loc[float64]{{Value: 0.5, Index: 1}, {Value: 1, Index: 3}}
	if err := op.Apply(a, a, b, op.MinLoc); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", a)
	// Output: [{Value:0.5 Index:1} {Value:1 Index:3}]
}

func ExamplePreMulSum() {
	a, b := []float32{10, 1}, []float32{100, 2}
	if err := op.Apply(a, a, b, op.PreMulSum[float32](0.5)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(a)
	// Output: [55 1.5]
}

func ExamplePreMulSumAt() {
	var weight int
	weighted := op.PreMulSumAt(&weight)
	dst := make([]int, 1)
	for weight = 1; weight <= 2; weight++ {
		if err := op.Apply(dst, []int{10}, []int{100}, weighted); err != nil {
			log.Fatal(err)
		}
		fmt.Println(dst)
	}
	// Output:
	// [110]
	// [220]
}

func ExampleFunc() {
	type span struct{ low, high float64 }
	hull := op.Func(func(a, b span) span { return span{min(a.low, b.low), max(a.high, b.high)} }).Commutative()

	a, b := []span{{1, 2}}, []span{{-3, 0}}
	if err := op.Apply(a, a, b, hull); err != nil {
		log.Fatal(err)
	}
	fmt.Println(hull, a)
	// Output: func (commutative) [{-3 2}]
}

func ExampleSliceFunc() {
	saturatingSum := op.SliceFunc(func(dst, a, b []uint16) {
		for i := range dst {
			dst[i] = a[i] + min(b[i], math.MaxUint16-a[i])
		}
	})

	a, b := []uint16{60000, 1}, []uint16{10000, 2}
	if err := op.Apply(a, a, b, saturatingSum); err != nil {
		log.Fatal(err)
	}
	fmt.Println(a)
	// Output: [65535 3]
}

func ExampleOp_Wide() {
	// The products overflow a Float16, but their sum does not.
	a, b := []datatype.Float16{datatype.NewFloat16(1000)}, []datatype.Float16{datatype.NewFloat16(-999)}
	dst := make([]datatype.Float16, 1)
	scaled := op.PreMulSum(datatype.NewFloat16(100))
	for _, o := range []op.Op{scaled, scaled.Wide()} {
		if err := op.Apply(dst, a, b, o); err != nil {
			log.Fatal(err)
		}
		fmt.Println(o, dst)
	}
	// Output:
	// premulsum [NaN]
	// premulsum (wide) [100]
}

func ExampleOp_Reproducible() {
	fmt.Println(op.Sum.Reproducible().Wide())
	// Output: sum (wide, reproducible)
}
