package datatype_test

import (
	"fmt"

	"github.com/tutti/tutti/datatype"
)

func ExampleNewFloat16() {
	fmt.Println(datatype.NewFloat16(3.14159), datatype.NewFloat16(1e5))
	// Output: 3.140625 +Inf
}

func ExampleNewBFloat16() {
	fmt.Println(datatype.NewBFloat16(3.14159), datatype.NewBFloat16(1e5))
	// Output: 3.140625 99840
}

func ExampleOf() {
	type Celsius float32
	t := datatype.Of[Celsius]()
	fmt.Println(t, t.Size())
	// Output: float32 4
}
