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

// The axes. The channel has walls at both ends of across, and wraps round along the others.
const (
	along = iota
	across
	sideways
)

const (
	peakSpeed = 0.02 // in cells a step; far below the speed of sound
	swirl     = peakSpeed / 2
)

// A channel is the number of cells along each axis. Its walls lie half a cell beyond the outermost centres.
type channel [3]int

// force returns the body force that drives the settled flow at peakSpeed.
func (ch channel) force() float64 {
	return 8 * viscosity * peakSpeed / float64(ch[across]*ch[across])
}

// poiseuille returns the settled velocity of a cell.
func (ch channel) poiseuille(cell [3]int) vector {
	y := ch.fraction(cell, across)
	return vector{along: 4 * peakSpeed * y * (1 - y)}
}

// disturbance returns the first velocity of a cell: eddies that vary along all three axes. In the settled flow, cells
// at one height are alike, so a halo from the wrong neighbour would go unseen.
func (ch channel) disturbance(cell [3]int) vector {
	// The phases break the mirror symmetry about the ends of the axes.
	sinX, cosX := math.Sincos(2*math.Pi*ch.fraction(cell, along) + 1)
	sinZ, cosZ := math.Sincos(2*math.Pi*ch.fraction(cell, sideways) + 2)
	// These proportions compress nothing, so they make no sound, which would be slow to fade.
	nx, nz := float64(ch[along]), float64(ch[sideways])
	scale := swirl * math.Sin(math.Pi*ch.fraction(cell, across)) / max(nx, nz)
	return vector{along: scale * nx * sinX * cosZ, sideways: -scale * nz * cosX * sinZ}
}

// transient bounds how far the flow may still be from settled, as a share of peakSpeed. The slowest part of the
// difference is half a sine wave from wall to wall, which viscosity damps.
func (ch channel) transient(steps int) float64 {
	wavenumber := math.Pi / float64(ch[across])
	return 2 * math.Exp(-viscosity*wavenumber*wavenumber*float64(steps))
}

// fraction returns how far along an axis the centre of a cell lies, from 0 to 1.
func (ch channel) fraction(cell [3]int, axis int) float64 {
	return (float64(cell[axis]) + 0.5) / float64(ch[axis])
}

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
