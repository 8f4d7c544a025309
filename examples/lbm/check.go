package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// tolerance is how far a settled flow may be from the parabola, as a share of peakSpeed.
const tolerance = 1e-4

// A result describes the whole flow. An integer sum and a maximum do not round, so it is the same for any grid.
type result struct {
	checksum  uint64  // of the bits and the position of every population
	deviation float64 // the greatest of any velocity from the parabola, as a share of peakSpeed
}

func measure(ctx context.Context, b *block) (result, error) {
	checksum, deviation := []uint64{0}, []float64{0}
	whole := box{size: b.channel}
	for cell := range b.own.cells() {
		for d, value := range b.at(cell) {
			position := uint64(whole.index(cell))*directions + uint64(d)
			checksum[0] += mix(mix(position) ^ math.Float64bits(value))
		}
		got, want := b.at(cell).velocity(b.channel.force()), b.channel.poiseuille(cell)
		for axis := range got {
			deviation[0] = max(deviation[0], math.Abs(got[axis]-want[axis])/peakSpeed)
		}
	}
	err := b.grid.Do(ctx, comm.AllReduce(checksum, checksum, op.Sum), comm.AllReduce(deviation, deviation, op.Max))
	return result{checksum[0], deviation[0]}, err
}

// mix is SplitMix64's finalizer: each bit of the result depends on every bit of x.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// report prints the result and judges it, allowing for the transient that a correct flow may still have.
func (r result) report(out io.Writer, transient float64) error {
	allowed := tolerance + transient
	fmt.Fprintf(out, "checksum = %016x\n", r.checksum)
	fmt.Fprintf(out, "error = %.2e of the peak speed, tolerance %.2e\n", r.deviation, allowed)
	if math.IsNaN(r.deviation) || r.deviation > allowed {
		return errors.New("verification failed: the flow is not Poiseuille's")
	}
	if transient > tolerance {
		fmt.Fprintln(out, "the flow has not settled, so the tolerance is wide: raise --steps to about 8*ny*ny")
	}
	return nil
}
