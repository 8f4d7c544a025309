// Train fits a small neural network by data-parallel gradient descent.
//
// Each rank holds a share of the samples and a copy of the weights. In every step the ranks add up their gradients
// with one allreduce, so the loss is the same for any number of ranks, but for rounding.
//
//	tutti run -n 4 ./examples/train
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

const (
	samples      = 2048
	learningRate = 0.5
	momentum     = 0.9
)

func main() {
	steps := flag.Int("steps", 400, "steps of gradient descent")
	flag.Parse()
	if *steps < 1 {
		log.Fatal("give -steps at least 1")
	}

	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(train(ctx, c, *steps), c.Close()); err != nil {
		log.Fatal(err)
	}
}

func train(ctx context.Context, c *comm.Comm, steps int) error {
	var share []sample
	for i := c.Rank(); i < samples; i += c.Size() {
		share = append(share, spiral(i))
	}

	net := make(network, weights)
	if c.Rank() == 0 {
		net.randomize()
		fmt.Printf("training %d weights on %d samples, ranks = %d\n", weights, samples, c.Size())
	}
	if err := c.Do(ctx, comm.Broadcast(net, 0)); err != nil {
		return err
	}

	gradient, velocity, loss := make(network, weights), make(network, weights), make([]float64, 1)
	sumUp, err := c.Prepare(comm.AllReduce(gradient, gradient, op.Sum), comm.AllReduce(loss, loss, op.Sum))
	if err != nil {
		return err
	}
	for step := range steps {
		clear(gradient)
		clear(loss)
		for _, s := range share {
			loss[0] += net.learn(s, gradient) / samples
		}
		if err := sumUp.Do(ctx); err != nil {
			return err
		}
		for i := range net {
			velocity[i] = momentum*velocity[i] - learningRate*gradient[i]/samples
			net[i] += velocity[i]
		}
		if c.Rank() == 0 && step%max(steps/8, 1) == 0 {
			fmt.Printf("step %4d  loss %.6f\n", step, loss[0])
		}
	}
	if c.Rank() == 0 {
		fmt.Printf("final loss = %.6f\n", loss[0])
	}
	return nil
}
