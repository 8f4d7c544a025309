// Command tutti times tutti by the method of ../method.h, and has the same arguments and protocol.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/tutti/tutti/comm"
)

const float32Bytes = 4

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: RANKS SOCKET")
	}
	// A real program's context can end, and looking at it is part of a call's cost.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	if args[0] != strconv.Itoa(c.Size()) {
		return fmt.Errorf("the launcher did not make a job of %s ranks", args[0])
	}
	conn, err := net.Dial("unix", args[1])
	if err != nil {
		return err
	}
	var w workload
	for orders := bufio.NewReader(conn); ; {
		var name string
		var bytes, calls int
		if _, err := fmt.Fscanln(orders, &name, &bytes, &calls); errors.Is(err, io.EOF) {
			return c.Close()
		} else if err != nil {
			return err
		}
		if w.src == nil || len(w.src) != bytes/float32Bytes {
			w = newWorkload(c.Rank(), c.Size(), bytes/float32Bytes)
			w.fill()
			runtime.GC() // or the old buffers would be collected during a turn
		}
		took, err := takeTurn(ctx, c, w, name, calls)
		if err != nil {
			return err
		}
		fmt.Fprintln(conn, took.Seconds())
	}
}

func takeTurn(ctx context.Context, c *comm.Comm, w workload, name string, calls int) (time.Duration, error) {
	call := w.operation(ctx, c, name)
	if call == nil {
		return 0, fmt.Errorf("no such operation: %s", name)
	}
	if calls == 0 {
		w.fill()
	}
	if err := call(w.ranks - 1); err != nil {
		return 0, err
	}
	if calls == 0 && !w.isRight(name, w.ranks-1) {
		return 0, fmt.Errorf("wrong result: %s", name)
	}
	err := c.Do(ctx, comm.Barrier())
	start := time.Now()
	for i := 0; i < calls && err == nil; i++ {
		err = call(i % w.ranks)
	}
	return time.Since(start), err
}
