// Gpu averages a buffer in GPU memory over all ranks, and passes part of one round a ring.
// With no GPU the buffers are in host memory, and the program is the same.
//
//	tutti run -n 4 ./examples/gpu [-require-gpu]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

const half = 1 << 16 // of a buffer's elements

func main() {
	requireGPU := flag.Bool("require-gpu", false, "fail if any rank has no GPU")
	flag.Parse()

	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	dev, err := gpu.Open(ctx, c, gpu.WithRequireGPU(*requireGPU))
	if err != nil {
		log.Fatal(err)
	}
	if info := dev.Info(); c.Rank() == 0 {
		fmt.Println("path:", info.Path)
		if info.Reason != "" {
			fmt.Println("reason:", info.Reason)
		}
	}
	if err := errors.Join(exchange(ctx, c, dev), dev.Close(), c.Close()); err != nil {
		log.Fatal(err)
	}
}

func exchange(ctx context.Context, c *comm.Comm, dev *gpu.Device) error {
	rank, size := c.Rank(), c.Size()
	left, right := (rank+size-1)%size, (rank+1)%size

	own, err := gpu.Alloc[float64](dev, 2*half) // closing the device frees its buffers
	if err != nil {
		return err
	}
	result, err := gpu.Alloc[float64](dev, 2*half)
	if err != nil {
		return err
	}
	host := slices.Repeat([]float64{float64(rank)}, 2*half)
	if err := own.Upload(ctx, host); err != nil {
		return err
	}

	// Device buffers go into the same calls as slices.
	if err := c.Do(ctx, comm.AllReduce(result, own, op.Avg)); err != nil {
		return err
	}
	// The left neighbour's numbers replace the second half of the mean.
	if err := c.Do(ctx, comm.Send(own.Slice(0, half), right, 0), comm.Recv(result.Slice(half, 2*half), left, 0)); err != nil {
		return err
	}

	if err := result.Download(ctx, host); err != nil {
		return err
	}
	want := []float64{float64(size-1) / 2, float64(left)}
	for i, got := range host {
		if math.Abs(got-want[i/half]) > 1e-9 || math.IsNaN(got) {
			return fmt.Errorf("rank %d: element %d is %g, not %g", rank, i, got, want[i/half])
		}
	}
	fmt.Printf("rank %d: the mean is %g, and its left neighbour sent %g\n", rank, host[0], host[half])
	return nil
}
