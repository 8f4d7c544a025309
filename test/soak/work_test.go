//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// longest is over the eager limit, and over one frame.
const longest = 150_000

var errWrong = errors.New("a wrong result")

// A workload is one rank's rounds of checked calls on one communicator.
type workload struct {
	*comm.Comm
	shared   *rand.Rand // alike on all ranks
	dst, src []int64
	inbox    comm.Inbox[int64]
	salt     int64 // of the round, so that no stale data passes
	lie      int64 // added to what this rank sends
}

func newWorkload(c *comm.Comm, p plan, generation int) *workload {
	return &workload{
		Comm: c, shared: rand.New(rand.NewPCG(p.Seed, uint64(1+generation))),
		dst: make([]int64, longest), src: make([]int64, longest),
	}
}

// value is element i of a rank's source in this round.
func (w *workload) value(rank, i int) int64 { return (w.salt + int64(i)) * int64(2*rank+1) }

// sum is that of all ranks' values.
func (w *workload) sum(i int) int64 { return (w.salt + int64(i)) * int64(w.Size()*w.Size()) }

func expect(what string, got []int64, want func(i int) int64) error {
	for i, x := range got {
		if x != want(i) {
			return fmt.Errorf("%w: element %d of %d from %s is %d, not %d", errWrong, i, len(got), what, x, want(i))
		}
	}
	return nil
}

func (w *workload) round(ctx context.Context) error {
	rank, size := w.Rank(), w.Size()
	block := w.shared.IntN(max(longest/size>>w.shared.IntN(16), 2))
	n, root, started := block*size, w.shared.IntN(size), w.shared.IntN(3) == 0
	w.salt = w.shared.Int64()
	dst, src := w.dst[:n], w.src[:n]
	for i := range src {
		src[i] = w.value(rank, i) + w.lie
	}
	run := func(what string, got []int64, want func(i int) int64, calls ...comm.Call) (err error) {
		if started {
			err = w.Start(ctx, calls...).Wait()
		} else {
			err = w.Do(ctx, calls...)
		}
		if err != nil {
			return err
		}
		return expect(what, got, want)
	}
	switch w.shared.IntN(8) {
	case 0:
		return run("broadcast", src, func(i int) int64 { return w.value(root, i) }, comm.Broadcast(src, root))
	case 1:
		return run("allgather", dst, func(i int) int64 { return w.value(i/block, i%block) }, comm.AllGather(dst, src[:block]))
	case 2:
		return run("alltoall", dst, func(i int) int64 { return w.value(i/block, rank*block+i%block) }, comm.AllToAll(dst, src))
	case 3:
		return run("reducescatter", dst[:block], func(i int) int64 { return w.sum(rank*block + i) }, comm.ReduceScatter(dst[:block], src, op.Sum))
	case 4:
		from := (rank + size - root) % size
		return run("a message", dst, func(i int) int64 { return w.value(from, i) }, comm.Send(src, (rank+root)%size, 0), comm.Recv(dst, from, 0))
	case 5:
		return w.exchange(ctx, src[:block])
	}
	return run("allreduce", dst, w.sum, comm.AllReduce(dst, src, op.Sum))
}

func (w *workload) exchange(ctx context.Context, part []int64) error {
	var to, from []int
	for sender := range w.Size() {
		for _, receiver := range w.shared.Perm(w.Size())[:w.shared.IntN(w.Size()+1)] {
			if sender == w.Rank() {
				to = append(to, receiver)
			}
			if receiver == w.Rank() {
				from = append(from, sender)
			}
		}
	}
	protocols := algo.For("sparse")
	call := w.inbox.Exchange(to, slices.Repeat([][]int64{part}, len(to))).Using(protocols[w.shared.IntN(len(protocols))])
	if err := w.Do(ctx, call); err != nil {
		return err
	}
	if !slices.Equal(w.inbox.Sources, from) || len(w.inbox.Data) != len(from)*len(part) {
		return fmt.Errorf("%w: an exchange gave %d elements from %v, not %d from each of %v", errWrong, len(w.inbox.Data), w.inbox.Sources, len(part), from)
	}
	return expect("an exchange", w.inbox.Data, func(i int) int64 { return w.value(from[i/len(part)], i%len(part)) })
}

// run makes rounds until an error, or until all ranks may finish.
func (w *workload) run(ctx context.Context, mayFinish func() bool) error {
	for {
		for range 8 {
			if err := w.round(ctx); err != nil {
				return err
			}
		}
		if all, err := comm.AllReduceOne(ctx, w.Comm, mayFinish(), op.LogicalAnd); err != nil || all {
			return err
		}
	}
}
