package sweep

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/engine/tuning"
)

const (
	smallest = 8 // bytes; the rule for this size also covers all smaller calls
	factor   = 4
	elemSize = 4 // of float32
)

// A point is one call to tune.
type point struct {
	operation tuning.Operation
	size      int // as asked for
	block     int // bytes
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
			p := point{o, size, max(size/max(in, out)/elemSize, 1) * elemSize}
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
	const batchLong = 256 << 10 // bytes in a call that takes about as long as a batch of short ones
	return math.Sqrt(max(float64(p.size)/batchLong, 1))
}

func weightOf(points []point) (sum float64) {
	for _, p := range points {
		sum += p.weight()
	}
	return sum
}
