package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/internal/job/discover"
)

// ncclFlags are the flags of nccl-tests that need translating.
type ncclFlags struct {
	threads, gpus, average, blocking, timeout int
}

// A fixedFlag is one of nccl-tests' that takes only the values which change nothing, so that no table claims what it did not measure.
type fixedFlag struct {
	name, short string
	values      []string // the first is its default
	why         string
}

const (
	noRegistration = "tutti neither allocates nor registers buffers, and measures ordinary slices"
	noCTAs         = "tutti has no CTAs to configure"
)

var fixedFlags = []fixedFlag{
	{"local_register", "R", []string{"0"}, noRegistration},
	{"parallel_init", "p", []string{"0"}, "each rank is a process, and joins by itself"},
	{"cudagraph", "G", []string{"0"}, "tutti's calls cannot be captured in a CUDA graph"},
	{"stream_null", "y", []string{"0"}, "tutti's calls take no CUDA stream"},
	{"report_cputime", "C", []string{"0", "1"}, "calls return when they are done, so there is only one time to report"},
	{"report_timestamps", "S", []string{"0"}, "the table has no column for timestamps"},
	{"output_file", "J", []string{""}, "tutti's JSON is not that of nccl-tests, and --json prints it"},
	{"cta_policy", "", []string{"0"}, noCTAs},
	{"device_cta_count", "V", []string{"16"}, noCTAs},
	{"device_implementation", "D", []string{"0"}, "tutti has no device API, and --algo chooses among its algorithms"},
	{"memory_report", "M", []string{"0"}, "tutti has no report of GPU memory"},
	{"per_iter_timing", "I", []string{"0"}, "calls are not timed one by one, except by tutti run --timeline"},
	{"per_iter_skip", "K", []string{"0"}, "calls are not timed one by one, and -w sets how many are not timed at all"},
	{"tuning", "U", []string{"0"}, "NCCL's tuning does not apply, and --algo all compares tutti's algorithms"},
}

// averages are in the order of nccl-tests' numbers.
var averages = []bench.Average{bench.RankZero, bench.MeanOfRanks, bench.FastestRank, bench.SlowestRank}

func (f *benchFlags) registerNCCL(flags *pflag.FlagSet) {
	n, cfg := &f.nccl, &f.cfg
	flags.IntVarP(&cfg.Aggregate, "agg_iters", "m", 1, "calls in each iteration, which are given together")
	flags.IntVarP(&cfg.Cycles, "run_cycles", "N", 1, "how often to go through the sizes; 0 for ever")
	flags.IntVarP(&n.average, "average", "a", 1, "whose time to report: 0 rank 0's, 1 the mean, 2 the least, 3 the greatest")
	flags.IntVarP(&n.blocking, "blocking", "z", 0, "1 or 3 adds a barrier to each iteration; 0 or 2 does not")
	flags.IntVarP(&cfg.Unalign, "unalign", "u", 0, "start the buffers this many elements into their allocations")
	flags.IntVarP(&n.timeout, "timeout", "T", 0, "fail if one size takes more than this many `seconds`; 0 for no limit")
	flags.IntVarP(&n.gpus, "ngpus", "g", 1, "start -g times -t ranks on this host, in place of --ranks")
	flags.IntVarP(&n.threads, "nthreads", "t", 1, "see -g")
	for _, fixed := range fixedFlags {
		flags.StringP(fixed.name, fixed.short, fixed.values[0], "")
		flags.Lookup(fixed.name).Hidden = true
	}
}

// translateNCCL puts nccl-tests' flags into cfg, or refuses them.
func (f *benchFlags) translateNCCL(cfg *bench.Config, flags *pflag.FlagSet) error {
	n := f.nccl
	switch {
	case n.average < 0 || n.average >= len(averages):
		return fmt.Errorf("-a %d: give 0 for rank 0's time, 1 for the mean, 2 for the least or 3 for the greatest", n.average)
	case n.blocking < 0 || n.blocking > 3:
		return fmt.Errorf("-z %d: give 1 for a barrier after each iteration, or 0 for none", n.blocking)
	case cfg.Aggregate == 0:
		return errors.New("-m 0 would time nothing; give at least 1")
	case cfg.Cycles != 1 && f.plot.wanted():
		return errors.New("a plot shows one cycle; leave out -N")
	case cfg.Cycles == 0 && f.json:
		return errors.New("-N 0 never ends, so --json would print nothing; give a number of cycles")
	}
	cfg.Average, cfg.Blocking, cfg.Cycles = averages[n.average], n.blocking%2 == 1, cmp.Or(cfg.Cycles, math.MaxInt)
	cfg.Timeout = time.Duration(min(n.timeout, math.MaxInt32)) * time.Second
	if err := f.takeSharedFlags(flags); err != nil {
		return err
	}
	for _, fixed := range fixedFlags {
		if flag := flags.Lookup(fixed.name); !slices.Contains(fixed.values, flag.Value.String()) {
			return fmt.Errorf("%s is %s, but %s; leave out %[1]s", nameOf(flag), flag.Value, fixed.why)
		}
	}
	return f.ranksFromGPUs(flags)
}

// takeSharedFlags finds nccl-tests' -x and --memory among tutti's flags of the same names, by their values being numbers.
func (f *benchFlags) takeSharedFlags(flags *pflag.FlagSet) error {
	if len(f.Env) == 1 && isNumber(f.Env[0]) {
		if f.Env[0] != "0" {
			return fmt.Errorf("-x (--cta_policy) is %s, but %s; leave out -x", f.Env[0], noCTAs)
		}
		f.Env, flags.Lookup("export").Changed = nil, false
	}
	switch {
	case isNumber(f.memory):
		return flags.Set("memory_report", f.memory)
	case f.memory != string(bench.PlainMemory):
		return fmt.Errorf("--memory %s: %s; leave out --memory, or give --device for GPU buffers", f.memory, noRegistration)
	}
	return nil
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

// ranksFromGPUs gives a process to each GPU of each thread, since that is a rank in nccl-tests.
func (f *benchFlags) ranksFromGPUs(flags *pflag.FlagSet) error {
	n := f.nccl
	if n.gpus == 1 && n.threads == 1 {
		return nil
	}
	if n.gpus < 1 || n.threads < 1 || n.gpus > math.MaxInt32/n.threads {
		return fmt.Errorf("-g %d and -t %d make no number of ranks; give --ranks", n.gpus, n.threads)
	}
	if rank, err := discover.Find(os.Getenv); f.startsJob() || err != nil || !rank.Alone() {
		return fmt.Errorf("-g (--ngpus) and -t (--nthreads) ask for %d ranks in each process, but a tutti process is one rank; "+
			"leave them out, and start %[1]d times as many ranks", n.gpus*n.threads)
	}
	return errors.Join(flags.Set("ranks", strconv.Itoa(n.gpus*n.threads)), flags.Set("ngpus", "1"), flags.Set("nthreads", "1"))
}

func nameOf(flag *pflag.Flag) string {
	if flag.Shorthand == "" {
		return "--" + flag.Name
	}
	return fmt.Sprintf("-%s (--%s)", flag.Shorthand, flag.Name)
}
