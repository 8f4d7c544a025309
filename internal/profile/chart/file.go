package chart

import (
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/tutti/tutti/internal/base/atomicfile"
)

const dotsPerInch = 120

// CheckName returns an error unless the extension of path is that of a format that [Figure.Save] writes.
func CheckName(path string) error {
	_, err := newCanvas(path, 1, 1)
	return err
}

// save draws a title, and below that a body of the given height.
func save(path, title string, width, height vg.Length, body func(draw.Canvas)) error {
	heading := titleHeight + vg.Length(strings.Count(title, "\n"))*nameHeight
	canvas, err := newCanvas(path, width, heading+height)
	if err != nil {
		return err
	}
	c := draw.New(canvas)
	c.SetColor(color.White)
	c.Fill(c.Path())
	style := textStyle(13)
	style.XAlign, style.YAlign = text.XCenter, text.YCenter
	c.FillText(style, vg.Point{X: c.Center().X, Y: c.Max.Y - heading/2}, title)
	body(draw.Crop(c, margin, -margin, margin, -heading))
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := canvas.WriteTo(w)
		return err
	})
}

func newCanvas(path string, width, height vg.Length) (vg.CanvasWriterTo, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".svg":
		return vgsvg.New(width, height), nil
	case ".png":
		return vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dotsPerInch))}, nil
	case ".pdf":
		return vgpdf.New(width, height), nil
	}
	return nil, fmt.Errorf("cannot tell the format of %q; end its name in .svg, .png or .pdf", path)
}
