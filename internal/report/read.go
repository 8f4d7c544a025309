// Package report sums up the profile of a job, as text or as a web page.
package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/profile"
)

const (
	giveAProfile = "name a file that 'tutti run --profile FILE' wrote"
	getItAgain   = "copy the file again, or profile the job again"
	jsonSpace    = " \t\r\n"
)

// Read loads the profile at path. In what it returns, ranks and peers are in range and ascending, and no amount is negative.
func Read(path string) (*profile.Job, error) {
	data, err := readText(path)
	if err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err
		}
		return nil, fmt.Errorf("cannot read %s: %w; %s", path, err, giveAProfile)
	}
	job, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return job, nil
}

// readText returns UTF-8. It stops early in a file that is plainly no JSON, which may be vast or endless.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	start, err := text.Peek(text.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case !mayBeObject(start):
		return start, nil
	}
	return io.ReadAll(text)
}

func mayBeObject(start []byte) bool {
	start = bytes.TrimLeft(start, jsonSpace)
	return len(start) == 0 || start[0] == '{'
}

// parse returns errors that read on from the name of the file.
func parse(data []byte) (*profile.Job, error) {
	// The heading comes first and alone, since the rest of another format or version may be anything.
	var heading struct {
		Format        string
		Version, Size int
	}
	syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &heading))
	switch {
	case len(bytes.TrimLeft(data, jsonSpace)) == 0:
		return nil, errors.New("is empty; wait for the job to end, or profile it again")
	case !mayBeObject(data), !broken && heading.Format != profile.Format:
		return nil, errors.New("is not a tutti profile; " + giveAProfile)
	case broken && endsEarly(data):
		return nil, fmt.Errorf("is cut short at %s; %s", place(data, len(data)), getItAgain)
	case broken:
		return nil, damaged(data, int(syntax.Offset)-1, syntax)
	case heading.Version > profile.Version:
		return nil, fmt.Errorf("is a profile of version %d, and this tutti reads up to version %d; use a newer tutti", heading.Version, profile.Version)
	case heading.Version < 1:
		return nil, errors.New(`is damaged: its "version" is not a whole number from 1; ` + getItAgain)
	case heading.Size < 1 || heading.Size > bootstrap.MaxRanks:
		return nil, fmt.Errorf(`is damaged: its "size" is not a number of ranks from 1 to %d; %s`, bootstrap.MaxRanks, getItAgain)
	}
	job := &profile.Job{Format: heading.Format, Version: heading.Version, Size: heading.Size}
	d := decoder{Decoder: json.NewDecoder(bytes.NewReader(data)), size: job.Size}
	if err := d.job(job); err != nil {
		start := len(data) - len(bytes.TrimLeft(data[d.start:], jsonSpace+",:"))
		return nil, damaged(data, start, err)
	}
	return job, nil
}

func endsEarly(data []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(data)).Decode(new(struct{})), io.ErrUnexpectedEOF)
}

func damaged(data []byte, offset int, cause error) error {
	return fmt.Errorf("is damaged at %s: %s; mend it there, or profile the job again", place(data, offset), clip(printable(cause.Error()), 200))
}

func place(data []byte, offset int) string {
	before := data[:max(offset, 0)]
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, column+1)
}
