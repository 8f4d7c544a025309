package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

type benchFlags struct {
	cfg                      bench.Config
	op, typ, root, algorithm string
	ranks                    int
	transport                string
	json                     bool
}

func (f *benchFlags) register(flags *pflag.FlagSet) {
	f.cfg = bench.DefaultConfig("")
	cfg := &f.cfg
	flags.SortFlags = false
	flags.IntVar(&f.ranks, "ranks", 0, "start this many ranks on this host")
	flags.VarP((*byteSize)(&cfg.MinBytes), "minbytes", "b", "the first size")
	flags.VarP((*byteSize)(&cfg.MaxBytes), "maxbytes", "e", "the last size")
	flags.Int64VarP(&cfg.StepFactor, "stepfactor", "f", cfg.StepFactor, "multiply the size by this; 1 steps by -i")
	flags.VarP((*byteSize)(&cfg.StepBytes), "stepbytes", "i", "add this to the size, instead of multiplying")
	flags.IntVarP(&cfg.Iterations, "iters", "n", cfg.Iterations, "timed calls at each size")
	flags.IntVarP(&cfg.Warmups, "warmup_iters", "w", cfg.Warmups, "untimed calls before them")
	flags.IntVarP(&cfg.Checks, "check", "c", cfg.Checks, "checked calls after them; 0 for none")
	flags.StringVarP(&f.op, "op", "o", "sum", fmt.Sprintf("the reduction: one of %v, or all", op.Ops()))
	flags.StringVarP(&f.typ, "datatype", "d", "float32", "the element type, such as int32, float16 or double, or all")
	flags.StringVarP(&f.root, "root", "r", "0", "the root, or all")
	flags.StringVar(&f.algorithm, "algo", "auto", fmt.Sprintf("force one of %v", algo.All()))
	flags.StringVar(&f.transport, "transport", "", transportUsage())
	flags.BoolVar(&f.json, "json", false, "print JSON instead of the table")
}

func (f *benchFlags) config(collective string, flags *pflag.FlagSet) (bench.Config, error) {
	cfg := f.cfg
	cfg.Collective = collective
	if flags.Changed("stepbytes") && !flags.Changed("stepfactor") {
		cfg.StepFactor = 1
	}
	if !flags.Changed("maxbytes") {
		cfg.MaxBytes = max(cfg.MaxBytes, cfg.MinBytes)
	}
	if !flags.Changed("minbytes") {
		cfg.MinBytes = min(cfg.MinBytes, cfg.MaxBytes)
	}
	var err error
	if cfg.Ops, err = oneOrAll(f.op, op.Parse, op.Ops()); err != nil {
		return cfg, fmt.Errorf("-o: %w", err)
	}
	if cfg.Types, err = oneOrAll(f.typ, datatype.Parse, datatype.Types()); err != nil {
		return cfg, fmt.Errorf("-d: %w", err)
	}
	if cfg.Algorithm, err = algo.Parse(f.algorithm); err != nil {
		return cfg, fmt.Errorf("--algo: %w", err)
	}
	if f.root == "all" {
		cfg.Root = bench.AllRoots
	} else if cfg.Root, err = strconv.Atoi(f.root); err != nil {
		return cfg, fmt.Errorf("-r: %q is not a rank; give a number, or all", f.root)
	}
	return cfg, nil
}

func oneOrAll[T any](name string, parse func(string) (T, error), all []T) ([]T, error) {
	if name == "all" {
		return all, nil
	}
	one, err := parse(name)
	return []T{one}, err
}

// A byteSize is a flag such as 8, 1.5K or 64M.
type byteSize int64

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	n, suffix := int64(*b), ""
	for _, unit := range []string{"K", "M", "G"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, suffix = n/1024, unit
	}
	return strconv.FormatInt(n, 10) + suffix
}

func (b *byteSize) Set(text string) error {
	number, unit := strings.TrimSuffix(strings.ToUpper(text), "B"), 1.0
	for i, letter := range []string{"K", "M", "G"} {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), letter); ok {
			number, unit = rest, math.Ldexp(1, 10*(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(number, 64)
	if n *= unit; err != nil || !(n >= 0 && n < math.MaxInt64) {
		return errors.New("give a number of bytes, such as 8, 4K, 64M or 1G")
	}
	*b = byteSize(n)
	return nil
}
