package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync/atomic"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/shm"
)

type countedLink struct {
	transport.Link
	written *atomic.Int64
}

func (l countedLink) Write(head, body []byte) (int, error) {
	n, err := l.Link.Write(head, body)
	l.written.Add(int64(n))
	return n, err
}

// lend reports whether allocated memory stays off the links. Registered memory need only arrive,
// since many systems forbid reading it in place.
func lend(ctx context.Context) {
	var written atomic.Int64
	c, err := comm.Init(ctx, comm.WithTransports(linktest.Wrap(shm.New(), func(l transport.Link) transport.Link { return countedLink{l, &written} })))
	must(err)
	const n = 3 << 17
	right, left := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	check := func(got []int32, want int) {
		if !slices.Equal(got, slices.Repeat([]int32{int32(want)}, n)) {
			log.Fatalf("the data is not all %d", want)
		}
	}
	own, got := slices.Repeat([]int32{int32(c.Rank() + 1)}, n), make([]int32, n)
	allocated, err := comm.Alloc[int32](c, n)
	must(err)
	copy(allocated, own)
	must(c.Do(ctx, comm.Send(allocated, right, 0), comm.Recv(got, left, 0)))
	check(got, left+1)
	long := algo.Ring.Segment(1 << 20) // shorter messages are not lent on a crowded host
	must(c.Do(ctx, comm.Reduce(allocated, allocated, op.Sum, 0).Using(long)))
	must(c.Do(ctx, comm.Broadcast(allocated, 0).Using(long)))
	check(allocated, c.Size()*(c.Size()+1)/2)
	lent := written.Load() < 16<<10

	release, err := comm.Register(c, own)
	must(err)
	defer release()
	must(c.Do(ctx, comm.Send(own, left, 0), comm.Recv(got, right, 0)))
	check(got, right+1)
	fmt.Println("right; lent:", lent)
	must(c.Close())
}
