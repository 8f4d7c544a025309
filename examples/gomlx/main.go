// Gomlx trains a GoMLX model on several ranks, with GoMLX's pure-Go backend.
//
// Each rank takes an equal share of every batch, and one allreduce averages all gradients. So the ranks make the same
// updates as one process with the whole batch would, but for rounding.
//
//	cd examples/gomlx && tutti run -n 4 .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/gomlx/gomlx/pkg/core/tensors"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func main() {
	steps := flag.Int("steps", 300, "steps of gradient descent")
	batch := flag.Int("batch", 240, "samples in a step, on all ranks together")
	flag.Parse()

	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(train(ctx, c, *steps, *batch, os.Stdout), c.Close()); err != nil {
		log.Fatal(err)
	}
}

func train(ctx context.Context, c *comm.Comm, steps, batch int, out io.Writer) error {
	share := batch / c.Size()
	if steps < 1 || share < 1 || batch%c.Size() != 0 {
		return fmt.Errorf("give -steps at least 1, and -batch a multiple of the %d ranks", c.Size())
	}
	m, err := newModel(int64(c.Rank()))
	if err != nil {
		return err
	}
	err = withData(m.weights, func(weights [][]float32) error { return c.Do(ctx, comm.Broadcast(weights, 0)) })
	if err != nil {
		return err
	}

	for step := range steps {
		results, err := m.backward(spirals(step*batch+c.Rank()*share, share))
		if err != nil {
			return err
		}
		err = withData(results, func(all [][]float32) error { return c.Do(ctx, comm.AllReduce(all, all, op.Avg)) })
		if err != nil {
			return err
		}
		loss, gradients := tensors.ToScalar[float32](results[0]), results[1:]
		if err := m.update(gradients); err != nil {
			return err
		}
		if c.Rank() == 0 && (step%max(steps/6, 1) == 0 || step == steps-1) {
			fmt.Fprintf(out, "step %4d  loss %.6f\n", step, loss)
		}
	}
	return nil
}

// withData lends f the memory of all the tensors at once, with no copy. GoMLX lends each only for the length of a function.
func withData(all []*tensors.Tensor, f func([][]float32) error, lent ...[]float32) (err error) {
	if len(all) == 0 {
		return f(lent)
	}
	lending := tensors.MutableFlatData(all[0], func(data []float32) { err = withData(all[1:], f, append(lent, data)...) })
	return errors.Join(lending, err)
}
