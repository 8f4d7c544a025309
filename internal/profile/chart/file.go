package chart

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot/vg"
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

// Save replaces the file at path with the figure, in the format of its extension.
func (f Figure) Save(path string) error {
	canvas, err := newCanvas(path, figureWidth, f.height())
	if err != nil {
		return err
	}
	if err := f.draw(canvas); err != nil {
		return fmt.Errorf("cannot draw %s: %w", path, err)
	}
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
