package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/tutti/tutti/algo"
)

const (
	minScale = 1
	maxScale = 31 // leaves one vertex number unused, to mean no vertex
)

type settings struct {
	scale    int
	roots    int
	seed     uint64
	protocol algo.Algorithm
}

// parseSettings reads the command line. For --help it writes the usage to out and returns flag.ErrHelp.
func parseSettings(args []string, out io.Writer) (s settings, err error) {
	flags := flag.NewFlagSet("bfs", flag.ContinueOnError)
	flags.IntVar(&s.scale, "scale", 16, "the graph has 2^`N` vertices")
	flags.IntVar(&s.roots, "roots", 4, "searches, each from another root; fewer if the graph runs out")
	flags.Uint64Var(&s.seed, "seed", 1, "chooses the graph and the roots")
	protocol := flags.String("protocol", "auto", fmt.Sprint("of the sparse exchange: one of ", protocols()))

	flags.SetOutput(io.Discard) // or an error would come twice, with the usage between
	if err = flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(out)
		flags.Usage()
	}
	switch {
	case err != nil:
		return s, fmt.Errorf("%w: see --help", err)
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q: see --help", flags.Arg(0))
	case s.scale < minScale || s.scale > maxScale:
		return s, fmt.Errorf("--scale is %d: give %d to %d", s.scale, minScale, maxScale)
	case s.roots < 1:
		return s, fmt.Errorf("--roots is %d: give at least 1", s.roots)
	}
	if s.protocol, err = parseProtocol(*protocol); err != nil {
		return s, err
	}
	return s, checkMemory(s.scale, hostMemory())
}

func protocols() []algo.Algorithm { return append([]algo.Algorithm{algo.Auto}, algo.For("sparse")...) }

// parseProtocol is algo.Parse for the sparse protocols alone. They may have parameters, as in "bruck,radix=4".
func parseProtocol(text string) (algo.Algorithm, error) {
	name, _, _ := strings.Cut(text, ",")
	if plain, err := algo.Parse(name); err != nil || !slices.Contains(protocols(), plain) {
		return algo.Algorithm{}, fmt.Errorf("--protocol is %q: give one of %v", text, protocols())
	}
	protocol, err := algo.Parse(text)
	if err != nil {
		return algo.Algorithm{}, fmt.Errorf("--protocol: %w", err)
	}
	return protocol, nil
}

// bytesPerEdge is about the peak of all ranks together under bruckinline, which forwards data. The others need half.
const bytesPerEdge = 200

func memoryFor(scale int) int64 { return bytesPerEdge * edgeFactor << scale }

// checkMemory counts the whole graph against one host, because that is where tutti run starts every rank.
func checkMemory(scale int, available int64) error {
	fits := scale
	for fits > minScale && memoryFor(fits) > available {
		fits--
	}
	if fits == scale {
		return nil
	}
	const gibibyte = 1 << 30
	return fmt.Errorf("--scale %d needs about %.1f GiB of memory, and this host has %.1f: give at most %d",
		scale, float64(memoryFor(scale))/gibibyte, float64(available)/gibibyte, fits)
}

// hostMemory returns the host's bytes of memory on Linux, and elsewhere all that a process can address.
func hostMemory() int64 {
	info, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return math.MaxInt
	}
	var kibibytes int64
	if _, err := fmt.Sscanf(string(info), "MemTotal: %d kB", &kibibytes); err != nil {
		return math.MaxInt
	}
	return min(kibibytes<<10, math.MaxInt)
}
