package comm_test

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
)

// Each rank's last column goes into the first column of the other's matrix.
func ExampleCall_Into() {
	column := layout.Vector(2, 1, 3, layout.Of[int]())
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		r, other := 10*c.Rank(), 1-c.Rank()
		matrix := []int{
			0, r + 1, r + 2,
			0, r + 3, r + 4,
		}
		err := c.Do(ctx, comm.Send(matrix[2:], other, 0).From(column), comm.Recv(matrix, other, 0).Into(column))
		if c.Rank() == 0 {
			fmt.Println(matrix)
		}
		return err
	})
	// Output: [12 1 2 14 3 4]
}

// Only one field of the structs is reduced.
func ExampleCall_From() {
	type body struct {
		ID   int
		Mass float64
	}
	masses := layout.Contiguous(2, layout.Field[body]("Mass"))
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		bodies := []body{{1, 0.5}, {2, 10}}
		err := c.Do(ctx, comm.AllReduce(bodies, bodies, op.Sum).From(masses).Into(masses))
		if c.Rank() == 0 {
			fmt.Println(bodies)
		}
		return err
	})
	// Output: [{1 1.5} {2 30}]
}
