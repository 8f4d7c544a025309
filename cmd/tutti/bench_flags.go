package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/base/units"
	"github.com/tutti/tutti/op"
)

type benchFlags struct {
	jobFlags
	cfg                               bench.Config
	op, typ, root, memory             string
	algorithms, protocols, neighbours []string
	nccl                              ncclFlags
	device, requireGPU                bool
	json                              bool
	plot                              plotFlags
}

func (f *benchFlags) register(flags *pflag.FlagSet) {
	f.cfg = bench.DefaultConfig("")
	cfg := &f.cfg
	flags.SortFlags = false
	flags.IntVar(&f.Ranks, "ranks", 0, "start this many ranks; with hosts, all their slots by default")
	f.registerHosts(flags)
	flags.VarP((*units.Flag)(&cfg.MinBytes), "minbytes", "b", "the first size")
	flags.VarP((*units.Flag)(&cfg.MaxBytes), "maxbytes", "e", "the last size")
	flags.Int64VarP(&cfg.StepFactor, "stepfactor", "f", cfg.StepFactor, "multiply the size by this; 1 steps by -i")
	flags.VarP((*units.Flag)(&cfg.StepBytes), "stepbytes", "i", "add this to the size, instead of multiplying")
	flags.IntVarP(&cfg.Iterations, "iters", "n", cfg.Iterations, "timed calls at each size")
	flags.IntVarP(&cfg.Warmups, "warmup_iters", "w", cfg.Warmups, "untimed calls before them")
	flags.IntVarP(&cfg.Checks, "check", "c", cfg.Checks, "checked calls after them; 0 for none")
	f.registerNCCL(flags)
	flags.StringVarP(&f.op, "op", "o", "sum", fmt.Sprintf("the reduction: one of %v, or all for %v", bench.Ops(), op.Arithmetic()))
	flags.BoolVar(&cfg.Wide, "wide", false, "accumulate sums and products of float16 and bfloat16 in float32")
	flags.BoolVar(&cfg.Reproducible, "reproducible", false, "reduce in the one fixed order")
	flags.StringVarP(&f.typ, "datatype", "d", "float32", "the element type, such as int32, float16 or double, or all")
	flags.StringVarP(&f.root, "root", "r", "0", "the root, or all")
	flags.StringArrayVar(&f.algorithms, "algo", nil, fmt.Sprintf("force an `algorithm`, in place of auto: one of %v,\n"+
		"or all for auto and each that can do the call; it may be repeated;\n"+
		"add any of radix=N, segment=BYTES and upto=BYTES, as in knomial,radix=8 or pipelined,radix=3,segment=32768", algo.All()))
	flags.StringVar(&f.memory, "memory", string(bench.PlainMemory), "the buffers on the host: only plain, which is ordinary slices")
	flags.BoolVar(&f.device, "device", false, "use device buffers, which with no GPU are in host memory; TUTTI_GPU picks a path: nccl, ipc, staged or host")
	flags.BoolVar(&f.requireGPU, "require-gpu", false, "as --device, but fail if any rank has no GPU")
	f.registerSparse(flags)
	f.registerLinks(flags)
	flags.BoolVar(&f.json, "json", false, "print JSON instead of the table")
	f.plot.register(flags)
}

func (f *benchFlags) config(collective string, flags *pflag.FlagSet) (bench.Config, error) {
	if strings.EqualFold(collective, bench.Sparse) {
		collective = bench.Sparse
	}
	cfg := f.cfg
	cfg.Collective = collective
	completeSizes(&cfg, flags)
	cfg.Protocols = splitProtocols(f.protocols)
	err := f.translateNCCL(&cfg, flags)
	if err != nil {
		return cfg, err
	}
	if cfg.Neighbours, err = parseNeighbours(f.neighbours); err != nil {
		return cfg, err
	}
	if collective == bench.Sparse {
		cfg.Protocols = append(cfg.Protocols, splitProtocols(f.algorithms)...)
		return cfg, checkSparseFlags(flags)
	}
	if cfg.Ops, err = oneOrAll(f.op, op.Parse, op.Arithmetic()); err != nil {
		return cfg, fmt.Errorf("-o: %w", err)
	}
	if cfg.Types, err = oneOrAll(f.typ, datatype.Parse, datatype.All()); err != nil {
		return cfg, fmt.Errorf("-d: %w", err)
	}
	if f.onDevice() {
		if err := checkGPUPath(); err != nil {
			return cfg, err
		}
	}
	if f.root == "all" {
		cfg.Root = bench.AllRoots
	} else if cfg.Root, err = strconv.Atoi(f.root); err != nil {
		return cfg, fmt.Errorf("-r: %q is not a rank; give a number, or all", f.root)
	}
	return cfg, nil
}

// completeSizes applies the collective's default sizes where no flag was given. A default gives way to a flag that it would contradict.
func completeSizes(cfg *bench.Config, flags *pflag.FlagSet) {
	defaults := bench.DefaultConfig(cfg.Collective)
	if !flags.Changed("stepfactor") {
		cfg.StepFactor = defaults.StepFactor
		if flags.Changed("stepbytes") {
			cfg.StepFactor = 1
		}
	}
	if !flags.Changed("maxbytes") {
		cfg.MaxBytes = max(defaults.MaxBytes, cfg.MinBytes)
	}
	if !flags.Changed("minbytes") {
		cfg.MinBytes = min(defaults.MinBytes, cfg.MaxBytes)
	}
}

func oneOrAll[T any](name string, parse func(string) (T, error), all []T) ([]T, error) {
	if name == "all" {
		return all, nil
	}
	one, err := parse(name)
	return []T{one}, err
}

func (f *benchFlags) onDevice() bool { return f.device || f.requireGPU }

func (f *benchFlags) registerSparse(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.neighbours, "neighbours", nil,
		"for sparse: how many others each rank sends to, as a `list` such as 1,6,26 (also --neighbors; default 6, or ranks-1 if less)")
	flags.StringArrayVar(&f.protocols, "protocol", nil, fmt.Sprintf("for sparse: a `list` from all, dense, auto and %v,\n"+
		"as in dense,nbx or bruck,radix=4; it may be repeated (also --algo; default all)", algo.For(bench.Sparse)))
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "neighbors" {
			name = "neighbours"
		}
		return pflag.NormalizedName(name)
	})
}

// checkSparseFlags refuses the flags that sparse would ignore.
func checkSparseFlags(flags *pflag.FlagSet) error {
	for _, unused := range []struct{ flag, because string }{
		{"op", "reduces nothing"},
		{"wide", "reduces nothing"},
		{"reproducible", "reduces nothing"},
		{"datatype", "sends bytes"},
		{"root", "has no root"},
		{"memory", "uses plain memory"},
		{"unalign", "uses plain memory"},
		{"agg_iters", "times batches of single calls"},
		{"blocking", "times batches of single calls"},
		{"run_cycles", "times batches of single calls"},
		{"timeout", "times batches of single calls"},
		{"average", "reports the slowest rank"},
		{"device", "takes no device buffers"},
		{"require-gpu", "takes no device buffers"},
	} {
		if flag := flags.Lookup(unused.flag); flag.Changed {
			return fmt.Errorf("sparse %s; leave out %s", unused.because, nameOf(flag))
		}
	}
	return nil
}

func parseNeighbours(lists []string) ([]int, error) {
	var counts []int
	for _, list := range lists {
		for field := range strings.SplitSeq(list, ",") {
			count, err := strconv.Atoi(strings.TrimSpace(field))
			if err != nil {
				return nil, fmt.Errorf("--neighbours: %q is not a number of ranks; give a list such as 1,6,26", field)
			}
			counts = append(counts, count)
		}
	}
	return counts, nil
}

// splitProtocols cuts lists at their commas, but leaves a parameter such as radix=4 with the protocol before it.
func splitProtocols(lists []string) []string {
	var protocols []string
	for _, list := range lists {
		for i, field := range strings.Split(list, ",") {
			if i > 0 && strings.Contains(field, "=") {
				protocols[len(protocols)-1] += "," + field
			} else {
				protocols = append(protocols, field)
			}
		}
	}
	return protocols
}
