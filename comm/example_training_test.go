package comm_test

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// One call averages all the gradients of a model, whatever their lengths.
func ExampleAllReduce_list() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		x := float32(c.Rank())
		gradients := [][]float32{{x, 2 * x, 3 * x}, {-x}}
		err := c.Do(ctx, comm.AllReduce(gradients, gradients, op.Avg))
		if c.Rank() == 0 {
			fmt.Println(gradients)
		}
		return err
	})
	// Output: [[1 2 3] [-1]]
}

// Each goroutine reduces a gradient as soon as that is ready.
func ExampleCall_Key() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		gradients := map[string][]float32{"weights": {1, 2}, "bias": {10}}
		var group errgroup.Group
		for name, g := range gradients { // in another order on each rank
			group.Go(func() error { return c.Do(ctx, comm.AllReduce(g, g, op.Sum).Key(name)) })
		}
		err := group.Wait()
		if c.Rank() == 0 {
			fmt.Println(gradients)
		}
		return err
	})
	// Output: map[bias:[30] weights:[3 6]]
}

func ExampleBroadcastObject() {
	type config struct {
		Name  string
		Rates map[string]float64
	}
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		var cfg config
		if c.Rank() == 0 {
			cfg = config{"tiny", map[string]float64{"head": 0.1}}
		}
		err := c.Do(ctx, comm.BroadcastObject(&cfg, 0))
		if c.Rank() == 2 {
			fmt.Println(cfg)
		}
		return err
	})
	// Output: {tiny map[head:0.1]}
}

func ExampleGatherObject() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		var files []string
		err := c.Do(ctx, comm.GatherObject(&files, fmt.Sprintf("shard-%d.bin", c.LocalRank()), 0))
		if c.Rank() == 0 {
			fmt.Println(files)
		}
		return err
	})
	// Output: [shard-0.bin shard-1.bin shard-2.bin]
}
