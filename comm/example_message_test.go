package comm_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/comm"
)

// A buffered send is over before its receive has begun, however long it is.
func ExampleCall_Mode() {
	onRanks(1, func(ctx context.Context, c *comm.Comm) error {
		data := make([]byte, 1<<20)
		send := comm.Send(data, 0, 0).Mode(comm.Buffered)
		if err := errors.Join(c.SetSendBuffer(ctx, len(data)), c.Do(ctx, send)); err != nil {
			return err
		}
		fmt.Println("room for another:", !errors.Is(c.Do(ctx, send), comm.ErrNoRoom))
		return c.Do(ctx, comm.Recv(data, 0, 0))
	})
	// Output: room for another: false
}

func ExampleProbe() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			return c.Do(ctx, comm.Send([]float64{1, 2, 3}, 0, 7))
		}
		var status comm.Status
		if err := c.Do(ctx, comm.Probe[float64](&status, comm.AnyRank, comm.AnyTag)); err != nil {
			return err
		}
		fmt.Printf("%+v\n", status)
		return c.Do(ctx, comm.Recv(make([]float64, status.Count), status.Rank, status.Tag))
	})
	// Output: {Rank:1 Tag:7 Count:3 Bytes:24 Missing:false}
}

func ExampleInbox_Recv() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() != 0 {
			return c.Do(ctx, comm.Send([]byte("hello"[:2*c.Rank()]), 0, 0))
		}
		var in comm.Inbox[byte]
		var status comm.Status
		for range c.Size() - 1 {
			if err := c.Do(ctx, in.Recv(comm.AnyRank, 0).Status(&status)); err != nil {
				return err
			}
			fmt.Printf("rank %d says %s\n", status.Rank, in.Data)
		}
		return nil
	})
	// Unordered output:
	// rank 1 says he
	// rank 2 says hell
}

func ExampleRequests_WaitAny() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() != 2 {
			return c.Do(ctx, comm.Send([]int{10 + c.Rank()}, 2, 0))
		}
		answers := make([]int, 2)
		requests := comm.Requests{c.Start(ctx, comm.Recv(answers[:1], 0, 0)), c.Start(ctx, comm.Recv(answers[1:], 1, 0))}
		for {
			i, err := requests.WaitAny()
			if i < 0 || err != nil {
				return err
			}
			fmt.Println("rank", i, "answers", answers[i])
		}
	})
	// Unordered output:
	// rank 0 answers 10
	// rank 1 answers 11
}
