// Job is the program that the tests of whole jobs run. Its argument names the scenario.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/reference"
)

// simple holds the scenarios that need only a communicator.
var simple = map[string]func(context.Context, *comm.Comm){
	"never": neverArrive, "late": arriveLate, "during": killDuringAllReduce, "unconnected": killUnconnected, "await": awaitKill, "idle": idle,
	"footprint": measureFootprint, "lag": lag, "long": sendLong,
}

func main() {
	ctx := context.Background()
	var c *comm.Comm
	connect := func() {
		var err error
		c, err = comm.Init(ctx)
		must(err)
	}
	switch scenario := os.Args[1]; scenario {
	case "sweep":
		connect()
		must(reference.Sweep(ctx, c, 0, 1, 7, 1000, 70_001))
		segments, err := os.ReadFile("/proc/self/maps")
		must(errors.Join(err, c.Do(ctx, comm.Barrier()))) // a peer that closed earlier would take its segment away
		fmt.Println("right; shared memory:", strings.Contains(string(segments), "memfd:tutti"))
	case "brief":
		connect()
		must(reference.Sweep(ctx, c, 1000))
		fmt.Println("right with", runtime.GOMAXPROCS(0), "thread")
	case "gibibyte", "96MiB":
		data := make([]float32, map[string]int{"gibibyte": 1 << 30, "96MiB": 96 << 20}[scenario]/4)
		for i := range data {
			data[i] = float32(i % 1000)
		}
		before := peakKiB()
		connect()
		must(c.Do(ctx, comm.AllReduce(data, data, op.Sum)))
		must(c.Do(ctx, comm.AllReduce(data, data, op.Avg)))
		for i, x := range data {
			if x != float32(c.Size()*(i%1000)) {
				log.Fatalf("element %d is %v", i, x)
			}
		}
		fmt.Println(peakKiB() - before)
	case "split":
		connect()
		splitAndListen(ctx, c)
	case "forget":
		connect()
		must(c.Do(ctx, comm.Barrier()))
		return
	case "disagree":
		connect()
		disagree(ctx, c, os.Args[2])
	case "leave":
		connect()
		leaveEarly(ctx, c, os.Args[2])
	case "escape":
		escape(ctx, os.Args[2], os.Args[3])
		return
	default:
		connect()
		if run, ok := simple[scenario]; ok {
			run(ctx, c)
			break
		}
		failRankTwo(ctx, c, scenario)
	}
	must(c.Close())
}

// failRankTwo lets rank 2 end in the midst of a loop of collectives. The others report what they were told.
func failRankTwo(ctx context.Context, c *comm.Comm, how string) {
	defer func() { must(c.Close()) }()
	data := make([]float32, 100_000)
	for i := 0; ; i++ {
		if c.Rank() == 2 && i == 20 {
			switch how {
			case "kill":
				self, _ := os.FindProcess(os.Getpid())
				must(self.Signal(syscall.SIGKILL))
			case "exit":
				syscall.Exit(3) // with no Close
			case "panic":
				panic("rank 2 is out of ideas")
			}
		}
		if failure, ok := errors.AsType[*comm.Error](c.Do(ctx, comm.AllReduce(data, data, op.Sum))); ok {
			fmt.Println("peer", failure.Peer, "lost", errors.Is(failure, comm.ErrPeerLost))
			must(failure)
		}
	}
}

func peakKiB() int {
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kib, err := strconv.Atoi(strings.Fields(rest)[0])
	must(err)
	return kib
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
