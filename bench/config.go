package bench

import (
	"iter"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// AllRoots as a root measures with each rank as the root in turn.
const AllRoots = -1

// An Average says how the ranks' times become the one that is reported.
type Average int

// The kinds of average.
const (
	MeanOfRanks Average = iota
	RankZero
	FastestRank
	SlowestRank
)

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

	Aggregate int           // -m: calls in each iteration, given together and each with buffers of its own; 0 counts as 1
	Cycles    int           // -N: how often to go through the sizes; 0 counts as 1
	Average   Average       // -a
	Blocking  bool          // -z: a barrier follows each timed iteration, and counts in its time
	Unalign   int           // -u: the buffers start this many elements into their allocations
	Timeout   time.Duration // -T: the limit for measuring one size; 0 is none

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

// forcesAlgorithm is false if the choice is left to the library.
func (cfg Config) forcesAlgorithm() bool { return sched.Algorithm(cfg.Algorithm).Forced() }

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

// A Device is a *Device of package gpu, opened on the communicator of the run.
// The interface spares this package from importing that one, and so from cgo.
type Device interface{ Backend() *device.Device }
