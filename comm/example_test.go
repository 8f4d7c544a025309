package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// onRanks runs f on n ranks in this process.
func onRanks(n int, f func(ctx context.Context, c *comm.Comm) error) {
	ctx := context.Background()
	comms, err := comm.Local(ctx, n)
	if err != nil {
		log.Fatal(err)
	}
	var ranks errgroup.Group
	for _, c := range comms {
		ranks.Go(func() error { return errors.Join(f(ctx, c), c.Close()) })
	}
	if err := ranks.Wait(); err != nil {
		log.Fatal(err)
	}
}

func ExampleAllReduce() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		data := []float32{1, float32(c.Rank())}
		err := c.Do(ctx, comm.AllReduce(data, data, op.Sum))
		if c.Rank() == 0 {
			fmt.Println(data)
		}
		return err
	})
	// Output: [4 6]
}

func ExampleCall_Using() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		all := make([]int, c.Size())
		err := c.Do(ctx, comm.AllGather(all, []int{10 * c.Rank()}).Using(algo.Ring))
		if c.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	// Output: [0 10 20]
}

// A send and a receive in one call progress together, so a ring of them cannot deadlock.
func ExampleSend() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		right, left := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
		out, in := []int{c.Rank()}, []int{0}
		err := c.Do(ctx, comm.Send(out, right, 0), comm.Recv(in, left, 0))
		if c.Rank() == 0 {
			fmt.Println("rank 0 heard from rank", in[0])
		}
		return err
	})
	// Output: rank 0 heard from rank 2
}

func ExampleComm_Start() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		gradient := []float64{float64(c.Rank())}
		request := c.Start(ctx, comm.AllReduce(gradient, gradient, op.Avg))
		// Work that leaves gradient alone goes here.
		err := request.Wait()
		if c.Rank() == 0 {
			fmt.Println(gradient)
		}
		return err
	})
	// Output: [0.5]
}

func ExampleComm_Prepare() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		x := []int{1}
		double, err := c.Prepare(comm.AllReduce(x, x, op.Sum))
		for i := 0; i < 10 && err == nil; i++ {
			err = double.Do(ctx)
		}
		if c.Rank() == 0 {
			fmt.Println(x)
		}
		return err
	})
	// Output: [1024]
}

// One process runs the bootstrap service, and hands the ID to the others by any private means.
func ExampleJoin() {
	service, err := bootstrap.Listen("")
	if err != nil {
		log.Fatal(err)
	}
	id, err := service.NewID()
	if err != nil {
		log.Fatal(err)
	}
	text := id.Text()

	var processes errgroup.Group
	for rank := range 2 {
		processes.Go(func() error {
			ctx := context.Background()
			id, err := bootstrap.ParseID(text)
			if err != nil {
				return err
			}
			c, err := comm.Join(ctx, id, rank, 2)
			if err != nil {
				return err
			}
			highest, err := comm.AllReduceOne(ctx, c, rank, op.Max)
			fmt.Println("the highest rank is", highest)
			return errors.Join(err, c.Close())
		})
	}
	if err := errors.Join(processes.Wait(), service.Close()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// the highest rank is 1
	// the highest rank is 1
}
