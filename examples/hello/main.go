// Hello is the smallest tutti program: every rank contributes a number, and all learn the sum.
//
//	tutti run -n 4 ./examples/hello
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func main() {
	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}

	sum, err := comm.AllReduceOne(ctx, c, c.Rank(), op.Sum)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("hello from rank %d of %d: the ranks add up to %d\n", c.Rank(), c.Size(), sum)

	if err := c.Close(); err != nil {
		log.Fatal(err)
	}
}
