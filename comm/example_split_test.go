package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func ExampleComm_Split() {
	onRanks(5, func(ctx context.Context, c *comm.Comm) error {
		half, err := c.Split(ctx, c.Rank()%2, c.Rank())
		if err != nil {
			return err
		}
		sum, err := comm.AllReduceOne(ctx, half, c.Rank(), op.Sum)
		if half.Rank() == 0 {
			fmt.Println(half.Size(), "ranks add up to", sum)
		}
		return errors.Join(err, half.Close())
	})
	// Unordered output:
	// 3 ranks add up to 6
	// 2 ranks add up to 4
}

func ExampleComm_Create() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		group, err := c.Group().Include(3, 1)
		if err != nil {
			return err
		}
		pair, err := c.Create(ctx, group)
		if pair == nil { // an error, or this rank is not in the group
			return err
		}
		fmt.Println("rank", c.Rank(), "is rank", pair.Rank(), "of the pair")
		return pair.Close()
	})
	// Unordered output:
	// rank 3 is rank 0 of the pair
	// rank 1 is rank 1 of the pair
}

func ExampleComm_Grid() {
	onRanks(6, func(ctx context.Context, c *comm.Comm) error {
		dims, err := comm.Dims(c.Size(), 0, 0)
		if err != nil {
			return err
		}
		grid, err := c.Grid(ctx, dims, []bool{true, false})
		if err != nil {
			return err
		}
		from, to, err := grid.Shift(0, 1)
		if err != nil {
			return err
		}
		x := []int{grid.Rank()}
		err = grid.Do(ctx, comm.Send(x, to, 0), comm.Recv(x, from, 0))
		if grid.Rank() == 1 {
			fmt.Println("in", dims, "the rank at", grid.Coords(1), "hears from the one at", grid.Coords(x[0]))
		}
		return errors.Join(err, grid.Close())
	})
	// Output: in [3 2] the rank at [0 1] hears from the one at [2 1]
}

func ExampleComm_Abort() {
	onRanks(2, func(_ context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			c.Abort(errors.New("the disk is full"))
		} else {
			<-c.Done()
			fmt.Println(c.Err())
		}
		return nil
	})
	// Output: tutti: communicator on rank 0: the communicator has failed: rank 1 aborted it: the disk is full
}

func ExampleStartInit() {
	ctx := context.Background()
	joining := comm.StartInit(ctx)
	// Work that needs no other rank, such as reading the input, goes here.
	c, err := joining.Wait()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Size(), c.Finalize(ctx))
	// Output: 1 <nil>
}
