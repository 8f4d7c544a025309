package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A point is the times of one operation at one size.
type point struct {
	Operation operation `json:"operation"`
	Size      size      `json:"bytes"`
	// Microseconds has, for each library, the time of a call in each run.
	Microseconds map[string][]float64 `json:"microseconds"`
}

func (p point) String() string {
	if p.Operation == barrier {
		return string(barrier)
	}
	return fmt.Sprintf("%s, %s", p.Operation, p.Size)
}

// A speedup is the fastest peer's time over tutti's.
type speedup float64

func (s speedup) isLoss() bool { return s < 1 }

// String never rounds a loss up to a draw.
func (s speedup) String() string {
	if s.isLoss() {
		s = min(s, 0.99)
	}
	return fmt.Sprintf("%.2f", float64(s))
}

func (p point) speedup() speedup {
	fastestPeer := math.Inf(1)
	for name, runs := range p.Microseconds {
		if name != tuttiName {
			fastestPeer = min(fastestPeer, median(runs))
		}
	}
	return speedup(fastestPeer / median(p.Microseconds[tuttiName]))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func geometricMean(points []point) speedup {
	var sum float64
	for _, p := range points {
		sum += math.Log(float64(p.speedup()))
	}
	return speedup(math.Exp(sum / float64(len(points))))
}

func worst(points []point) point {
	return slices.MinFunc(points, func(a, b point) int { return cmp.Compare(a.speedup(), b.speedup()) })
}

func losses(points []point) (count int) {
	for _, p := range points {
		if p.speedup().isLoss() {
			count++
		}
	}
	return count
}
