// Package report sums up the profile of a job, as text or as a web page.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/base/limitfile"
	"github.com/tutti/tutti/internal/base/plaintext"
	"github.com/tutti/tutti/internal/profile"
)

// These bound the memory that a profile takes, whatever it holds. No rank writes an entry that is near the last two.
const (
	maxFileBytes    = 2 << 30
	maxSummaryBytes = 1 << 30
	maxEntryBytes   = 128 << 20 // of one rank's text
	maxListEntries  = 1 << 20
)

const (
	giveAProfile = "name a file that 'tutti run --profile FILE' wrote"
	getItAgain   = "copy the file again, or profile the job again"
)

// A refusal is an error about the whole file. Its text completes a sentence that starts with the file's name.
type refusal string

func (r refusal) Error() string { return string(r) }

const errNoProfile refusal = "is not a tutti profile; " + giveAProfile

// Read sums up the profile at path. It holds the records of one rank at a time.
func Read(path string) (*Summary, error) {
	const unreadable = "cannot read %s: %w; " + giveAProfile
	file, err := limitfile.Open(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf(unreadable, path, err)
	}
	defer func() { _ = file.Close() }()
	d := newDecoder(plaintext.NewReader(file))
	switch s, err := d.summarise(); {
	case d.text.err != nil:
		return nil, fmt.Errorf(unreadable, path, d.text.err)
	case err != nil:
		return nil, fmt.Errorf("%s %w", path, err)
	default:
		return s, nil
	}
}

// summarise returns errors that complete a sentence that starts with the file's name.
func (d *decoder) summarise() (*Summary, error) {
	if opening, err := d.Token(); errors.Is(err, io.EOF) {
		return nil, refusal("is empty; wait for the job to end, or profile it again")
	} else if opening != json.Delim('{') {
		return nil, errNoProfile
	}
	err := d.job()
	if err == nil {
		d.summary.finish(d.header.size)
		return d.summary, nil
	}
	if _, refused := errors.AsType[refusal](err); refused {
		return nil, err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("is cut short at %s; %s", d.text.end(), getItAgain)
	}
	at := d.text.valueAfter(d.start)
	if syntax, broken := errors.AsType[*json.SyntaxError](err); broken {
		at = d.placeOf(syntax)
	}
	return nil, fmt.Errorf("is damaged at %s: %s; mend it there, or profile the job again", at, clip(printable(err.Error()), 200))
}

// placeOf finds a syntax error again, since a [json.Decoder] does not count the bytes of tokens in its offset.
func (d *decoder) placeOf(syntax *json.SyntaxError) place {
	offset := d.InputOffset()
	again, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(d.text.from(offset), new(struct{})))
	if ok && again.Error() == syntax.Error() {
		offset += again.Offset - 1
	}
	return d.text.placeAt(offset)
}

// A header is what a profile says of itself. A field is zero until it is read, and if it has the wrong type.
type header struct {
	format        string
	version, size int
}

// checkSoFar refuses another format or a later version as soon as that is read, since the rest of such a file may be anything.
func (h header) checkSoFar() error {
	switch {
	case h.format == "":
	case h.format != profile.Format:
		return errNoProfile
	case h.version > profile.Version:
		return refusal(fmt.Sprintf("is a profile of version %d, and this tutti reads up to version %d; use a newer tutti", h.version, profile.Version))
	}
	return nil
}

// check is for the end of the file.
func (h header) check() error {
	switch {
	case h.format == "":
		return errNoProfile
	case h.version < 1:
		return refusal(`is damaged: its "version" is not a whole number from 1; ` + getItAgain)
	case h.size < 1 || h.size > bootstrap.MaxRanks:
		return refusal(fmt.Sprintf(`is damaged: its "size" is not a number of ranks from 1 to %d; %s`, bootstrap.MaxRanks, getItAgain))
	}
	return nil
}
