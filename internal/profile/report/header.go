package report

import (
	"fmt"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/profile"
)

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
