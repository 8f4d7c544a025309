package op_test

import (
	"fmt"
	"log"

	"github.com/tutti/tutti/op"
)

func ExampleApply() {
	a, b := []int8{120, -3}, []int8{100, 0}
	dst := make([]int8, len(a))
	for _, o := range op.Ops() {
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
