// Command compare times tutti side by side with whichever of Open MPI, MPICH and Gloo are installed.
// It runs in the root of the source tree, as make compare does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

func main() {
	p := defaultPlan()
	p.addFlags(flag.CommandLine)
	var prefixes []string
	flag.Var(list[string]{&prefixes, parseDirectory}, "prefixes", "`directories` that hold a peer's bin, include and lib; searched before PATH")
	out := flag.String("out", filepath.Join("bin", "compare"), "the `directory` for "+resultsFile+", "+tableFile+" and "+chartFile)
	from := flag.String("from", "", "time nothing, and make the table and the chart from this `file` of results")
	flag.Parse()

	var err error
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("%q is not a flag; separate the items of a list with commas", flag.Arg(0))
	case *from != "":
		err = redraw(*from, *out)
	default:
		err = compare(p, prefixes, *out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
	fmt.Printf("\nThe figures are in %s.\n", filepath.Join(*out, "{"+resultsFile+","+tableFile+","+chartFile+"}"))
}

func redraw(from, out string) error {
	r, err := loadResults(from)
	if err != nil {
		return err
	}
	return r.save(out)
}

func compare(p plan, prefixes []string, out string) (err error) {
	if err := errors.Join(p.check(), os.MkdirAll(out, 0o777)); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	work, err := os.MkdirTemp("", "tutti-compare")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()

	libraries, err := buildLibraries(ctx, prefixes, work)
	if err != nil {
		return err
	}
	r := results{Machine: describeMachine(), Versions: map[string]string{}, Rounds: p.rounds}
	for _, l := range libraries {
		r.Versions[l.name] = l.version
	}
	for _, s := range p.setups() {
		c, err := measure(ctx, p, s, libraries)
		if err != nil {
			return err
		}
		if len(c.Points) == 0 {
			continue
		}
		// A whole comparison takes minutes, so one that is cut short keeps what it has.
		r.Comparisons = append(r.Comparisons, c)
		if err := r.save(out); err != nil {
			return err
		}
	}
	if len(r.Comparisons) == 0 {
		return errors.New("none of the peers that were found can run any of this")
	}
	return nil
}
