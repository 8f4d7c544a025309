// Probe is the rank of the cluster tests. It talks to the other ranks, checks what it gets, and writes one line of JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

var (
	variables = flag.String("env", "", "report these variables, separated by commas")
	readStdin = flag.Bool("stdin", false, "report the standard input")
	daemon    = flag.Bool("daemon", false, "leave a process behind, in a session of its own")
	failing   = flag.Int("fail", -1, "after the report, this rank exits with 3")
	until     = flag.String("until", "", "after the report, keep talking until this file exists")
	catch     = flag.Bool("catch", false, "after the report, wait for a signal, and name it")
	stream    = flag.Bool("stream", false, "after the report, rank 0 sends to all others until that fails, and each rank closes")
	regrow    = flag.Int("regrow", 0, "before the report, rank 0 exits with 3, and the others grow to this many ranks")
	leave     = flag.Bool("leave", false, "after the report, rank 0 closes with a receive pending, and ranks 1 and 2 talk a second later")
)

type report struct {
	Rank, Size int
	Hosts      []string
	Sum        int               // of each rank's number plus one
	Args       []string          `json:",omitempty"`
	Env        map[string]string `json:",omitempty"` // only those that are set
	Stdin      string            `json:",omitempty"`
	Checksum   uint32            `json:",omitempty"`
	Seconds    float64           `json:",omitempty"`
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx := context.Background()
	signals := make(chan os.Signal, 1)
	if *catch {
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	}
	if *daemon {
		check(exec.Command("setsid", "--fork", "sleep", "600").Run())
	}

	c := must(comm.Init(ctx))
	if *regrow > 0 {
		c = loseFirstAndGrow(ctx, c)
	}
	r := describe(c)
	r.Hosts = gatherHosts(ctx, c)
	r.Sum = must(comm.AllReduceOne(ctx, c, c.Rank()+1, op.Sum))
	if *bulkBytes > 0 {
		r.Checksum, r.Seconds = bulk(ctx, c)
	} else {
		greetAll(ctx, c)
	}
	check(json.NewEncoder(os.Stdout).Encode(r))

	switch {
	case *failing >= 0:
		check(c.Do(ctx, comm.Barrier()))
		if c.Rank() == *failing {
			os.Exit(3)
		}
		check(c.Do(ctx, comm.Barrier()))
	case *until != "":
		for !must(comm.AllReduceOne(ctx, c, exists(*until), op.LogicalOr)) {
			greetAll(ctx, c)
			time.Sleep(20 * time.Millisecond)
		}
	case *stream:
		streamUntilFailure(ctx, c)
	case *leave:
		leaveFirst(ctx, c)
	case *catch:
		fmt.Fprintf(os.Stderr, "rank %d caught: %v\n", c.Rank(), <-signals)
	}
	check(c.Close())
}

func loseFirstAndGrow(ctx context.Context, c *comm.Comm) *comm.Comm {
	if !c.IsNewcomer() {
		if c.Rank() == 0 {
			check(c.Do(ctx, comm.Barrier()))
			os.Exit(3)
		}
		_ = c.Do(ctx, comm.Barrier()) // rank 0 may have gone before it is over here
		<-c.Done()
		var err error
		c, _, err = c.Shrink(ctx)
		check(err)
	}
	for ; c.Size() < *regrow; time.Sleep(10 * time.Millisecond) {
		c = must(c.Grow(ctx))
	}
	return c
}

func describe(c *comm.Comm) report {
	r := report{Rank: c.Rank(), Size: c.Size(), Args: flag.Args(), Env: map[string]string{}}
	for name := range strings.SplitSeq(*variables, ",") {
		if value, ok := os.LookupEnv(name); ok {
			r.Env[name] = value
		}
	}
	if *readStdin {
		r.Stdin = string(must(io.ReadAll(os.Stdin)))
	}
	return r
}

func gatherHosts(ctx context.Context, c *comm.Comm) (hosts []string) {
	const width = 64
	mine, all := make([]byte, width), make([]byte, width*c.Size())
	copy(mine, must(os.Hostname()))
	check(c.Do(ctx, comm.AllGather(all, mine)))
	for rank := range c.Size() {
		hosts = append(hosts, strings.TrimRight(string(all[rank*width:][:width]), "\x00"))
	}
	return hosts
}

// greetAll uses the link to every other rank, which no collective is sure to do.
func greetAll(ctx context.Context, c *comm.Comm) {
	var calls []comm.Call
	heard := make([]int, c.Size())
	for peer := range c.Size() {
		calls = append(calls, comm.Send([]int{c.Rank()*c.Size() + peer}, peer, 0), comm.Recv(heard[peer:peer+1], peer, 0))
	}
	check(c.Do(ctx, calls...))
	for peer, got := range heard {
		if want := peer*c.Size() + c.Rank(); got != want {
			log.Fatalf("rank %d got %d from rank %d, not %d", c.Rank(), got, peer, want)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func streamUntilFailure(ctx context.Context, c *comm.Comm) {
	data := make([]byte, 16<<20)
	calls := []comm.Call{comm.Recv(data, 0, 1)}
	if c.Rank() == 0 {
		calls = nil
		for peer := 1; peer < c.Size(); peer++ {
			calls = append(calls, comm.Send(data, peer, 1))
		}
	}
	for {
		if err := c.Do(ctx, calls...); err != nil {
			log.Fatal(errors.Join(err, c.Close()))
		}
	}
}

func leaveFirst(ctx context.Context, c *comm.Comm) {
	if c.Rank() == 0 {
		go func() { _ = c.Do(ctx, comm.Recv([]int{0}, 1, 1)) }() // Close ends it
		time.Sleep(100 * time.Millisecond)
		return
	}
	time.Sleep(time.Second)
	other := 3 - c.Rank()
	check(c.Do(ctx, comm.Send([]int{1}, other, 2), comm.Recv([]int{0}, other, 2)))
}
