package sweep

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
)

// A Config says what to tune. Its errors name the flags of tutti tune.
type Config struct {
	Operations []tuning.Operation
	// A size is that of a call's longer buffer, as in tutti bench.
	MinBytes, MaxBytes int64
	Budget             time.Duration
}

// Default returns the settings of tutti tune with no flags.
func Default() Config {
	cfg := Config{MinBytes: smallest, MaxBytes: 16 << 20, Budget: time.Minute}
	for _, c := range sched.Collectives() {
		cfg.Operations = append(cfg.Operations, tuning.Operation{Collective: c})
	}
	return cfg
}

// ParseOperations returns the collectives with these names, each once.
func ParseOperations(names []string) ([]tuning.Operation, error) {
	var found []tuning.Operation
	for _, name := range names {
		o, err := tuning.ParseOperation(strings.TrimSpace(name))
		switch {
		case err != nil:
			return nil, err
		case o.Collective.Sparse():
			return nil, fmt.Errorf("what is best for %s depends on who sends to whom; tune the program's own call with comm.Comm.Tune", o)
		case !slices.Contains(found, o):
			found = append(found, o)
		}
	}
	return found, nil
}

// Check reports what is wrong with the settings, for a job that has so many ranks on this host.
func (cfg Config) Check(localRanks int) error {
	const buffers = 2
	switch {
	case len(cfg.Operations) == 0:
		return fmt.Errorf("there is nothing to tune; name a collective, as in --collectives %s", sched.AllReduce)
	case cfg.Budget <= 0:
		return fmt.Errorf("the budget is %s; give a positive one, as in --budget 60s", cfg.Budget)
	case cfg.MinBytes < 1:
		return fmt.Errorf("the first size is %d; give one from 1, as in -b 8", cfg.MinBytes)
	case cfg.MinBytes > cfg.MaxBytes:
		return fmt.Errorf("the first size, %d, is above the last, %d; lower -b or raise -e", cfg.MinBytes, cfg.MaxBytes)
	case cfg.MaxBytes > sys.Memory()/buffers/int64(max(localRanks, 1)):
		return fmt.Errorf("%d buffers of %d bytes do not fit in this host's %d; lower -e",
			buffers*max(localRanks, 1), cfg.MaxBytes, sys.Memory())
	}
	return nil
}

const (
	smallest = 8 // bytes; the rule for this size also covers all smaller calls
	factor   = 4
	elemSize = 4 // of float32
)

// A point is one call to tune.
type point struct {
	operation tuning.Operation
	size      int  // as asked for
	block     int  // bytes
	rotating  bool // each call has the next root, and not root 0
}

// points returns all calls in ascending order of size, so that the time of each can be estimated from the one before.
func (cfg Config) points(ranks int) []point {
	var sizes []int
	for size := cfg.MinBytes; size < cfg.MaxBytes; size *= factor {
		sizes = append(sizes, int(size))
		if size > math.MaxInt64/factor {
			break
		}
	}
	var points []point
	for i, size := range append(sizes, int(cfg.MaxBytes)) {
		for _, o := range cfg.Operations {
			in, out := o.Collective.Blocks(ranks)
			p := point{operation: o, size: size, block: max(size/max(in, out)/elemSize, 1) * elemSize}
			repeated := slices.ContainsFunc(points, func(q point) bool { return q.operation == o && q.block == p.block })
			if !repeated && (i == 0 || o.Sized()) {
				points = append(points, p)
			}
		}
	}
	return points
}

// weight sets the point's share of the budget. A long call needs more time for a round, but can do with fewer rounds, hence the square root.
func (p point) weight() float64 {
	const turnLong = 256 << 10 // bytes in a call that takes about as long as a turn of short ones
	return math.Sqrt(max(float64(p.size)/turnLong, 1))
}

func weightOf(points []point) (sum float64) {
	for _, p := range points {
		sum += p.weight()
	}
	return sum
}
