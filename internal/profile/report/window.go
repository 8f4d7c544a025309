package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// A place is a position in a text, by the lines and columns before it.
type place struct{ lines, columns int }

func (p place) String() string { return fmt.Sprintf("line %d, column %d", p.lines+1, p.columns+1) }

func (p place) after(text []byte) place {
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		p, text = place{lines: p.lines + bytes.Count(text, []byte("\n"))}, text[last+1:]
	}
	p.columns += utf8.RuneCount(text)
	return p
}

// A window reads a stream, and keeps the text of the entry that is being decoded, so that an error can have its place.
// It fails if that entry is too long.
type window struct {
	stream io.Reader
	limit  int
	err    error // why the stream cannot be read, unless it has just ended

	text   []byte
	offset int64 // of text in the stream
	start  place // likewise
}

// Read fills p, since a [json.Decoder] scans a run of spaces anew after each read.
func (w *window) Read(p []byte) (int, error) {
	if len(w.text) >= w.limit {
		w.err = fmt.Errorf("the entry at %s is too long, over the limit of %d MiB", w.start, w.limit>>20)
	}
	if w.err != nil {
		return 0, w.err
	}
	n, err := io.ReadFull(w.stream, p[:min(len(p), w.limit-len(w.text))])
	w.text = append(w.text, p[:n]...)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return n, nil
	} else if !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

// advance forgets what is before offset.
func (w *window) advance(offset int64) {
	w.start, w.text, w.offset = w.placeAt(offset), w.from(offset), offset
}

func (w *window) from(offset int64) []byte { return w.text[offset-w.offset:] }

func (w *window) placeAt(offset int64) place { return w.start.after(w.text[:offset-w.offset]) }

func (w *window) end() place { return w.start.after(w.text) }

// valueAfter returns the place of the first JSON value from offset on.
func (w *window) valueAfter(offset int64) place {
	rest := bytes.TrimLeft(w.from(offset), " \t\r\n,:")
	return w.start.after(w.text[:len(w.text)-len(rest)])
}
