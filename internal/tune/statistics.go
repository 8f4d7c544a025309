package tune

import (
	"math"
	"slices"
	"time"
)

// median takes the lower of two middle values, since a disturbance only ever adds time.
func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[(len(sorted)-1)/2]
}

// deviations returns how far each value is from their median.
func deviations(values []float64) []float64 {
	middle, found := median(values), make([]float64, len(values))
	for i, v := range values {
		found[i] = math.Abs(v - middle)
	}
	return found
}

// errorOfMedian returns the standard error of a median of n logarithms of times that have these deviations.
func errorOfMedian(deviations []float64, n int) float64 {
	const (
		perDeviation = 1.48 // a normal distribution's standard deviation over its median absolute deviation
		perMean      = 1.25 // the error of its median over that of its mean
		floor        = 0.8  // over n, is the least standard deviation assumed, since a few values can agree by luck
	)
	return perMean * max(perDeviation*median(deviations), floor/float64(n)) / math.Sqrt(float64(n))
}

// ratios returns a[i]/b[i] for all of a.
func ratios(a, b []float64) []float64 {
	found := make([]float64, len(a))
	for i := range a {
		found[i] = a[i] / b[i]
	}
	return found
}

func logs(values []float64) []float64 {
	found := make([]float64, len(values))
	for i, v := range values {
		found[i] = math.Log(v)
	}
	return found
}
