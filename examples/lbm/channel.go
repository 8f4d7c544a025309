package main

import "math"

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
