package bench

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/kernel"
	"github.com/tutti/tutti/internal/sys"
	"github.com/tutti/tutti/op"
)

// AllRoots as a root measures with each rank as the root in turn.
const AllRoots = -1

// A Config says what to measure. Start from [DefaultConfig]. Comments give the matching flag of tutti bench.
type Config struct {
	Collective string // one of Collectives
	MinBytes   int64  // -b
	MaxBytes   int64  // -e
	StepFactor int64  // -f: each size is this many times the last, if it is above 1
	StepBytes  int64  // -i: otherwise it is this much more
	Iterations int    // -n: timed calls at each size
	Warmups    int    // -w: untimed calls before them
	Checks     int    // -c: checked calls after them
	// Every type is measured with every reduction that it has.
	Types     []datatype.Type // -d
	Ops       []op.Op         // -o
	Root      int             // -r
	Algorithm algo.Algorithm  // --algo
}

// DefaultConfig sums float32, doubling from 8 bytes to 32 MiB.
func DefaultConfig(collective string) Config {
	return Config{
		Collective: collective, MinBytes: 8, MaxBytes: 32 << 20, StepFactor: 2, StepBytes: 1 << 20,
		Iterations: 20, Warmups: 5, Checks: 1, Types: []datatype.Type{datatype.Float32}, Ops: []op.Op{op.Sum},
	}
}

// Check reports what keeps the config from running on that many ranks.
func (cfg Config) Check(ranks int) error {
	kind := collectiveNamed(cfg.Collective)
	algorithms := append([]algo.Algorithm{algo.Auto}, algo.For(kind.name)...)
	switch memory := sys.Memory(); {
	case kind.name == "":
		return fmt.Errorf("unknown collective %q; choose from %v", cfg.Collective, Collectives())
	case cfg.MinBytes < 0 || cfg.MinBytes > cfg.MaxBytes:
		return fmt.Errorf("the first size, %d bytes, is not between 0 and the last, %d; change -b or -e", cfg.MinBytes, cfg.MaxBytes)
	case cfg.MaxBytes > memory/2:
		return fmt.Errorf("two buffers of %d bytes do not fit in this host's %d; lower -e", cfg.MaxBytes, memory)
	case cfg.StepFactor < 1 || cfg.StepFactor == 1 && cfg.StepBytes < 1:
		return errors.New("the sizes would never grow; give -f at least 2, or -i at least 1")
	case cfg.Iterations < 1:
		return fmt.Errorf("cannot time %d iterations; give -n at least 1", cfg.Iterations)
	case cfg.Warmups < 0 || cfg.Checks < 0:
		return errors.New("-w and -c are numbers of calls; give 0 or more")
	case kind.rooted && (cfg.Root < AllRoots || cfg.Root >= ranks):
		return fmt.Errorf("root %d is out of range; give -r from 0 to %d, or all", cfg.Root, ranks-1)
	case cfg.Algorithm != algo.Algorithm{} && !slices.Contains(algorithms, cfg.Algorithm):
		return fmt.Errorf("algorithm %s has no %s; choose --algo from %v", cfg.Algorithm, kind.name, algorithms)
	case len(cfg.variants(ranks)) == 0:
		return fmt.Errorf("no type of %v has a reduction of %v; change -d or -o", cfg.Types, cfg.Ops)
	}
	return nil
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

func (cfg Config) variants(ranks int) []variant {
	kind := collectiveNamed(cfg.Collective)
	if kind.name == barrier {
		return []variant{{collective: kind, typ: datatype.Uint8, root: -1}}
	}
	ops, firstRoot, lastRoot := cfg.Ops, cfg.Root, cfg.Root
	if !kind.reduces {
		ops = []op.Op{{}}
	}
	if !kind.rooted {
		firstRoot, lastRoot = -1, -1
	} else if cfg.Root == AllRoots {
		firstRoot, lastRoot = 0, ranks-1
	}
	var variants []variant
	for _, typ := range cfg.Types {
		for _, o := range ops {
			if _, err := kernel.For(kernel.Op(o), typ); !slices.Contains(datatype.Types(), typ) || kind.reduces && err != nil {
				continue
			}
			for root := firstRoot; root <= lastRoot; root++ {
				variants = append(variants, variant{collective: kind, typ: typ, op: o, root: root})
			}
		}
	}
	return variants
}
