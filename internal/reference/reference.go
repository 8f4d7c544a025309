// Package reference runs every collective and compares the outcome with a serial computation.
// The project's tests use it both inside one process and as real processes.
package reference

import (
	"context"
	"fmt"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A Case is one call on int32 data.
type Case struct {
	Collective string // as algo.For takes it, or "sendrecv"
	Algorithm  algo.Algorithm
	Count      int // in a block
	Op         op.Op
	Root       int
	InPlace    bool
	Salt       int // varies the data, and is the tag of a sendrecv
}

// Collectives lists what a Case can be.
func Collectives() []string {
	return []string{"allreduce", "reduce", "broadcast", "allgather", "reducescatter", "alltoall", "barrier", "sendrecv"}
}

// Sweep runs each collective with each algorithm and count, in place and not, taking turns at the ways to run a call.
func Sweep(ctx context.Context, c *comm.Comm, counts ...int) error {
	turn := 0
	for _, collective := range Collectives() {
		for _, algorithm := range append(algo.For(collective), algo.Algorithm{}) {
			for _, count := range counts {
				for _, inPlace := range []bool{false, true} {
					turn++
					k := Case{collective, algorithm, count, op.Ops()[turn%5], turn / 2 % c.Size(), inPlace, turn}
					calls, check := k.Calls(c)
					if err := run(ctx, c, calls, turn/2%3); err != nil {
						return fmt.Errorf("%+v: %w", k, err)
					}
					if err := check(); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func run(ctx context.Context, c *comm.Comm, calls []comm.Call, way int) error {
	switch way {
	case 0:
		return c.Do(ctx, calls...)
	case 1:
		return c.Start(ctx, calls...).Wait()
	}
	prepared, err := c.Prepare(calls...)
	if err != nil {
		return err
	}
	return prepared.Do(ctx)
}

// input is element i of a rank's input. It uses the whole range, so sums wrap and a mean must not.
func (k Case) input(rank, i int) int32 {
	x := uint32(i+1)*2654435761 + uint32(rank+1)*uint32(i|1)*40503 + uint32(k.Salt+rank)*2246822519
	return int32(x | 1) // odd, so that a product never decays to zero
}

func (k Case) reduced(ranks, i int) int32 {
	result := int64(k.input(0, i))
	for rank := 1; rank < ranks; rank++ {
		switch x := int64(k.input(rank, i)); k.Op {
		case op.Prod:
			result *= x
		case op.Min:
			result = min(result, x)
		case op.Max:
			result = max(result, x)
		default:
			result += x
		}
	}
	if k.Op == op.Avg {
		result /= int64(ranks)
	}
	return int32(result)
}

// Calls returns this rank's calls for the case, and a function that checks all of its memory afterwards.
func (k Case) Calls(c *comm.Comm) (calls []comm.Call, check func() error) {
	rank, ranks, n := c.Rank(), c.Size(), k.Count
	left := (rank + ranks - 1) % ranks
	srcLen, dstLen := n, n
	var want func(i int) int32
	switch k.Collective {
	case "allreduce":
		want = func(i int) int32 { return k.reduced(ranks, i) }
	case "reduce":
		if want = func(i int) int32 { return k.reduced(ranks, i) }; rank != k.Root {
			dstLen = 0
		}
	case "broadcast":
		want, k.InPlace = func(i int) int32 { return k.input(k.Root, i) }, true
	case "allgather":
		want, dstLen = func(i int) int32 { return k.input(i/n, i%n) }, n*ranks
	case "reducescatter":
		want, srcLen = func(i int) int32 { return k.reduced(ranks, rank*n+i) }, n*ranks
	case "alltoall":
		want, srcLen, dstLen = func(i int) int32 { return k.input(i/n, rank*n+i%n) }, n*ranks, n*ranks
	case "sendrecv":
		want, k.InPlace = func(i int) int32 { return k.input(left, i) }, false
	default:
		srcLen, dstLen = 0, 0
	}

	// Both buffers lie in one array with gaps round them, so that a stray write shows.
	const gap = 3
	srcAt, dstAt := gap, srcLen+2*gap
	if k.InPlace {
		if dstAt = gap; k.Collective == "allgather" {
			srcAt += rank * n
		} else if k.Collective == "reducescatter" {
			dstAt += rank * n
		}
	}
	memory := make([]int32, max(srcAt+srcLen, dstAt+dstLen)+gap)
	src, dst := memory[srcAt:][:srcLen], memory[dstAt:][:dstLen]
	for i := range src {
		src[i] = k.input(rank, i)
	}
	expected := slices.Clone(memory)
	for i := range dst {
		expected[dstAt+i] = want(i)
	}
	return k.calls(dst, src, left, (rank+1)%ranks), func() error {
		if slices.Equal(memory, expected) {
			return nil
		}
		i := 0
		for memory[i] == expected[i] {
			i++
		}
		return fmt.Errorf("wrong result in %+v: dst[%d] is %d, not %d", k, i-dstAt, memory[i], expected[i])
	}
}

func (k Case) calls(dst, src []int32, left, right int) []comm.Call {
	var call comm.Call
	switch k.Collective {
	case "allreduce":
		call = comm.AllReduce(dst, src, k.Op)
	case "reduce":
		call = comm.Reduce(dst, src, k.Op, k.Root)
	case "broadcast":
		call = comm.Broadcast(dst, k.Root)
	case "allgather":
		call = comm.AllGather(dst, src)
	case "reducescatter":
		call = comm.ReduceScatter(dst, src, k.Op)
	case "alltoall":
		call = comm.AllToAll(dst, src)
	case "sendrecv":
		return []comm.Call{comm.Send(src, right, k.Salt), comm.Recv(dst, left, k.Salt)}
	default:
		call = comm.Barrier()
	}
	return []comm.Call{call.Using(k.Algorithm)}
}
