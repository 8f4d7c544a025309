// Bfs searches a Kronecker graph breadth first, as the Graph500 benchmark does, and fails unless every tree is valid.
//
// Each rank owns some vertices and their edges (graph.go). At every level of a search (search.go) a rank writes to the
// owners of its frontier's neighbours, and cannot know who will write to it: that is a sparse exchange (mail.go).
// The checksum is the same for any number of ranks and any protocol.
//
//	tutti run -n 4 ./examples/bfs --scale 18 --protocol nbx
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tutti/tutti/comm"
)

func main() {
	log.SetFlags(0)
	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, c, os.Args[1:], os.Stdout), c.Close()); err != nil {
		log.Fatal(err)
	}
}

// run is one rank's part. Rank 0 alone reports and judges, so that what all ranks know is said once.
func run(ctx context.Context, c *comm.Comm, args []string, out io.Writer) error {
	if c.Rank() != 0 {
		out = io.Discard
	}
	s, err := parseSettings(args, out)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	}
	if err != nil {
		return onRankZero(c, err)
	}

	k := kronecker{scale: s.scale, seed: s.seed}
	fmt.Fprintf(out, "Kronecker graph of scale %d: %d vertices, %d edges, ranks = %d, protocol = %v\n",
		k.scale, k.vertices(), k.edges(), c.Size(), s.protocol)
	g, err := newGraph(ctx, c, s.protocol, k.vertices(), k.share(c.Rank(), c.Size()))
	if err != nil {
		return err
	}
	roots, err := chooseRoots(ctx, g, k, s.roots)
	if err != nil {
		return err
	}
	if len(roots) == 0 {
		return onRankZero(c, errors.New("every vertex is isolated: raise --scale or change --seed"))
	}
	return searchFrom(ctx, g, roots, newSearcher(g).search, out)
}

// searchFrom times and validates a search from each root, and reports on them all.
func searchFrom(ctx context.Context, g *graph, roots []vertex, search searchFunc, out io.Writer) error {
	var total result
	v := newValidator(g)
	for _, root := range roots {
		t, elapsed, err := timed(ctx, g.comm, search, root)
		if err != nil {
			return err
		}
		fault, err := v.findFault(ctx, t)
		if err != nil {
			return err
		}
		if fault != "" {
			return onRankZero(g.comm, fmt.Errorf("validation failed for root %d: %s", root, fault))
		}
		if err := total.add(ctx, g, t, elapsed); err != nil {
			return err
		}
	}
	total.report(out)
	return nil
}

// onRankZero drops the other ranks' copies of an error that all have. One rank's failure fails the job.
func onRankZero(c *comm.Comm, err error) error {
	if c.Rank() != 0 {
		return nil
	}
	return err
}
