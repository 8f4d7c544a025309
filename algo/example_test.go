package algo_test

import (
	"fmt"

	"github.com/tutti/tutti/algo"
)

func ExampleAlgorithm_Radix() {
	// A tree with three children a rank that moves 32 KiB at a time. Pass it to a call's Using on every rank.
	tuned := algo.Pipelined.Radix(3).Segment(32 << 10)
	fmt.Println(tuned)

	parsed, err := algo.Parse("pipelined,segment=32768,radix=3")
	fmt.Println(parsed == tuned, err)

	_, err = algo.Parse("ring,radix=3")
	fmt.Println(err)
	// Output:
	// pipelined,radix=3,segment=32768
	// true <nil>
	// algorithm ring takes no radix; leave it out, or choose from [knomial pipelined bruck bruckinline nbx accumulate]
}

func ExampleAlgorithm_UpTo() {
	// Bruck's algorithm for blocks of up to 1 KiB, and the best of the others for longer ones.
	fmt.Println(algo.Bruck.Radix(4).UpTo(1024))
	// Output: bruck,radix=4,upto=1024
}
