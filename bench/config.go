package bench

import (
	"errors"
	"fmt"
	"iter"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

// AllRoots as a root measures with each rank as the root in turn.
const AllRoots = -1

// A Config says what to measure. Start from [DefaultConfig]. Comments give the matching flag of tutti bench.
type Config struct {
	Collective string // one of Collectives, or Sparse
	MinBytes   int64  // -b
	MaxBytes   int64  // -e
	StepFactor int64  // -f: each size is this many times the last, if it is above 1
	StepBytes  int64  // -i: otherwise it is this much more
	Iterations int    // -n: timed calls at each size
	Warmups    int    // -w: untimed calls before them
	Checks     int    // -c: checked calls after them
	// Every type is measured with every reduction that it and the collective have.
	Types     []datatype.Type // -d
	Ops       []op.Op         // -o: from Ops
	Root      int             // -r
	Algorithm algo.Algorithm  // --algo

	Wide         bool   // --wide: use the variant of each reduction that [op.Op.Wide] gives
	Reproducible bool   // --reproducible: likewise for [op.Op.Reproducible]
	Device       Device // --device: if it is not nil, the buffers are this device's

	// These two are for [Sparse] alone, which does not use the fields from Types to Device.
	Neighbours []int    // --neighbours: how many others each rank sends to; if empty, 6 or as many as there are
	Protocols  []string // --protocol: each is "all", "dense" or what [algo.Parse] takes; if empty, all
}

// Ops returns the reductions that can be measured: the arithmetic, bitwise and logical ones.
func Ops() []op.Op {
	return append(op.Arithmetic(), op.And, op.Or, op.Xor, op.LogicalAnd, op.LogicalOr, op.LogicalXor)
}

// DefaultConfig sums float32, doubling from 8 bytes to 32 MiB. For [Sparse], it goes to 32 KiB by factors of 8.
func DefaultConfig(collective string) Config {
	cfg := Config{
		Collective: collective, MinBytes: 8, MaxBytes: 32 << 20, StepFactor: 2, StepBytes: 1 << 20,
		Iterations: 20, Warmups: 5, Checks: 1, Types: []datatype.Type{datatype.Float32}, Ops: []op.Op{op.Sum},
	}
	if collective == Sparse {
		cfg.MaxBytes, cfg.StepFactor = 32<<10, 8
	}
	return cfg
}

// Check reports what keeps the config from running on that many ranks.
func (cfg Config) Check(ranks int) error {
	c := collectiveNamed(cfg.Collective)
	switch {
	case ranks < 1:
		return fmt.Errorf("cannot run on %d ranks; give at least 1", ranks)
	case c.name == "" && cfg.Collective != Sparse:
		return fmt.Errorf("unknown collective %q; choose from %v", cfg.Collective, append(Collectives(), Sparse))
	case cfg.MinBytes < 0 || cfg.MinBytes > cfg.MaxBytes:
		return fmt.Errorf("the first size, %d bytes, is not between 0 and the last, %d; change -b or -e", cfg.MinBytes, cfg.MaxBytes)
	case cfg.StepFactor < 1 || cfg.StepFactor == 1 && cfg.StepBytes < 1:
		return errors.New("the sizes would never grow; give -f at least 2, or -i at least 1")
	case cfg.Iterations < 1:
		return fmt.Errorf("cannot time %d iterations; give -n at least 1", cfg.Iterations)
	case cfg.Warmups < 0 || cfg.Checks < 0:
		return errors.New("-w and -c are numbers of calls; give 0 or more")
	case c.kind.Rooted() && (cfg.Root < AllRoots || cfg.Root >= ranks):
		return fmt.Errorf("root %d is out of range; give -r from 0 to %d, or all", cfg.Root, ranks-1)
	}
	if err := cfg.checkDevice(); err != nil {
		return err
	}
	if cfg.Collective == Sparse {
		return cfg.checkSparse(ranks)
	}
	return cfg.checkCollective(ranks)
}

// CheckLocal is [Config.Check] for ranks that all run on this host, and so share its memory.
func (cfg Config) CheckLocal(ranks int) error {
	if err := cfg.Check(ranks); err != nil {
		return err
	}
	return cfg.checkFit(ranks, ranks)
}

func (cfg Config) checkCollective(ranks int) error {
	switch {
	case len(cfg.Neighbours) > 0:
		return fmt.Errorf("%s has no neighbours; leave out --neighbours, or measure sparse", cfg.Collective)
	case len(cfg.Protocols) > 0:
		return fmt.Errorf("%s has no protocols; give --algo in place of --protocol, or measure sparse", cfg.Collective)
	}
	if err := cfg.checkFit(ranks, 1); err != nil {
		return err
	}
	variants, err := cfg.variants(ranks)
	if err != nil {
		return err
	}
	for _, v := range variants {
		if err := cfg.checkAlgorithm(v, ranks); err != nil {
			return fmt.Errorf("--algo: %w", err)
		}
	}
	return nil
}

// applied returns the variant of o that the calls use.
func (cfg Config) applied(o op.Op) op.Op {
	if cfg.Wide {
		o = o.Wide()
	}
	if cfg.Reproducible {
		o = o.Reproducible()
	}
	return o
}

func (cfg Config) lastSize() (last int64) {
	for size := range cfg.sizes() {
		last = size
	}
	return last
}

func (cfg Config) sizes() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		if collectiveNamed(cfg.Collective).name == barrier {
			yield(0)
			return
		}
		for size := cfg.MinBytes; yield(size); {
			switch {
			case cfg.StepFactor == 1 && cfg.StepBytes <= cfg.MaxBytes-size:
				size += cfg.StepBytes
			case cfg.StepFactor > 1 && size == 0 && cfg.MaxBytes > 0:
				size = 1
			case cfg.StepFactor > 1 && size > 0 && size <= cfg.MaxBytes/cfg.StepFactor:
				size *= cfg.StepFactor
			default:
				return
			}
		}
	}
}
