package main

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

const pictureSide = 640 // about so many pixels along the longer side

// draw has rank 0 write a picture of the speed in the middle plane. The flow goes to the right.
func draw(ctx context.Context, b *block, file string) error {
	middle := box{start: [3]int{sideways: b.channel[sideways] / 2}, size: b.channel}
	middle.size[sideways] = 1

	// Each rank fills in its own cells and leaves zeros elsewhere, so the sum is the whole plane.
	speeds := make([]float64, volume(middle.size))
	for cell := range b.own.cells() {
		if cell[sideways] == middle.start[sideways] {
			u := b.at(cell).velocity(b.channel.force())
			speeds[middle.index(cell)] = math.Sqrt(u[0]*u[0] + u[1]*u[1] + u[2]*u[2])
		}
	}
	if err := b.grid.Do(ctx, comm.Reduce(speeds, speeds, op.Sum, 0)); err != nil || b.grid.Rank() != 0 {
		return err
	}

	var encoded bytes.Buffer
	if err := png.Encode(&encoded, paint(speeds, b.channel[along], b.channel[across])); err != nil {
		return err
	}
	return os.WriteFile(file, encoded.Bytes(), 0o666)
}

// paint shades nx by ny speeds from dark blue at rest, through red, to yellow for the fastest.
func paint(speeds []float64, nx, ny int) image.Image {
	zoom, fastest := max(pictureSide/max(nx, ny), 1), slices.Max(speeds)
	level := func(x float64) uint8 { return uint8(255 * min(max(x, 0), 1)) }
	picture := image.NewRGBA(image.Rect(0, 0, nx*zoom, ny*zoom))
	for x := range nx * zoom {
		for y := range ny * zoom {
			s := speeds[x/zoom*ny+y/zoom] / fastest
			picture.SetRGBA(x, ny*zoom-1-y, color.RGBA{R: level(1.6 * s), G: level(2*s - 1.05), B: level(0.45 - 0.4*s), A: 255})
		}
	}
	return picture
}
