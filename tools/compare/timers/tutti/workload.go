package main

import (
	"cmp"
	"context"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// together is how many allreduces the operation "many" starts.
const together = 64

type workload struct {
	rank, ranks int
	src, dst    []float32
	block       int // one rank's share of the elements
}

type operation func(root int) error

func newWorkload(rank, ranks, count int) workload {
	return workload{rank, ranks, make([]float32, count), make([]float32, count), count / ranks}
}

// operation returns nil for an unknown name.
func (w workload) operation(ctx context.Context, c *comm.Comm, name string) operation {
	src, dst, block, blocks := w.src, w.dst, w.block, w.block*w.ranks
	to, from := (w.rank+1)%w.ranks, w.left()
	parts, part := make([]comm.Call, together), len(src)/together
	return map[string]operation{
		"allreduce":     func(int) error { return c.Do(ctx, comm.AllReduce(dst, src, op.Sum)) },
		"reduce":        func(root int) error { return c.Do(ctx, comm.Reduce(dst, src, op.Sum, root)) },
		"broadcast":     func(root int) error { return c.Do(ctx, comm.Broadcast(dst, root)) },
		"allgather":     func(int) error { return c.Do(ctx, comm.AllGather(dst[:blocks], src[:block])) },
		"reducescatter": func(int) error { return c.Do(ctx, comm.ReduceScatter(dst[:block], src[:blocks], op.Sum)) },
		"alltoall":      func(int) error { return c.Do(ctx, comm.AllToAll(dst[:blocks], src[:blocks])) },
		"barrier":       func(int) error { return c.Do(ctx, comm.Barrier()) },
		"sendrecv":      func(int) error { return c.Do(ctx, comm.Send(src, to, 0), comm.Recv(dst, from, 0)) },
		"halo": func(int) error {
			recv, send := c.Start(ctx, comm.Recv(dst, from, 0)), c.Start(ctx, comm.Send(src, to, 0))
			return cmp.Or(recv.Wait(), send.Wait())
		},
		"many": func(int) error {
			for i := range parts {
				parts[i] = comm.AllReduce(dst[i*part:][:part], src[i*part:][:part], op.Sum)
			}
			return c.Do(ctx, parts...)
		},
	}[name]
}

func (w workload) left() int { return (w.rank + w.ranks - 1) % w.ranks }

// element returns small integers, so that sums are exact in any order.
func element(rank, i int) float32 { return float32(i%509 + 3*rank + 1) }

func (w workload) total(i int) (sum float32) {
	for rank := range w.ranks {
		sum += element(rank, i)
	}
	return sum
}

func (w workload) fill() {
	for i := range w.src {
		w.src[i] = element(w.rank, i)
	}
	copy(w.dst, w.src)
}

func (w workload) isRight(name string, root int) bool {
	blocks, mine := w.block*w.ranks, w.block*w.rank
	switch name {
	case "allreduce":
		return holds(w.dst, w.total)
	case "reduce":
		return w.rank != root || holds(w.dst, w.total)
	case "broadcast":
		return holds(w.dst, func(i int) float32 { return element(root, i) })
	case "allgather":
		return holds(w.dst[:blocks], func(i int) float32 { return element(i/w.block, i%w.block) })
	case "reducescatter":
		return holds(w.dst[:w.block], func(i int) float32 { return w.total(mine + i) })
	case "alltoall":
		return holds(w.dst[:blocks], func(i int) float32 { return element(i/w.block, mine+i%w.block) })
	case "many":
		return holds(w.dst[:len(w.dst)/together*together], w.total)
	case "sendrecv", "halo":
		return holds(w.dst, func(i int) float32 { return element(w.left(), i) })
	}
	return name == "barrier"
}

func holds(got []float32, want func(i int) float32) bool {
	for i, value := range got {
		if value != want(i) {
			return false
		}
	}
	return true
}
