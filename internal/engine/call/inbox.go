package call

import (
	"fmt"
	"math"
	"slices"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/element"
)

// An Inbox is a destination that takes the size of what comes.
type Inbox interface {
	Elem() *element.Type
	// Self returns the caller's variable, which two calls must not share.
	Self() []byte
	// Memory returns all that Reset may reuse.
	Memory() []byte
	// Reset empties it and makes room for so many bytes; with fresh, in new memory.
	Reset(bytes int, fresh bool)
	// Add cuts the next part from that room.
	Add(source, bytes int) []byte
}

// CheckInbox fails if a layout has changed a call's type from that of its inbox.
func CheckInbox(c *Call, in Inbox) error {
	if c.Elem != in.Elem() {
		return Invalid("From picks %s, and the Inbox holds %s; give it a layout of that type", c.Elem, in.Elem())
	}
	return nil
}

// Ragged is the error for a part of a collective that ends within an element of its inbox.
func Ragged(bytes int, elem *element.Type) error {
	return fmt.Errorf("%w: %d bytes are coming, which is no whole number of %s; use the same type on all ranks", ErrMismatch, bytes, elem)
}

// LiesIn reports whether any of a call's sources is in memory that its inbox would reuse.
func LiesIn(in Inbox, sources [][]byte) bool {
	memory := in.Memory()
	return slices.ContainsFunc(sources, func(part []byte) bool { return element.Overlap(part, memory) })
}

// FitsInMemory reports whether a length that another rank gave is fit to allocate.
func FitsInMemory(bytes int64) bool {
	const surely = 64 << 20
	return bytes >= 0 && (bytes <= surely || bytes <= min(sys.Memory(), math.MaxInt))
}

// TooMuch is the error for a length that does not fit in memory.
func TooMuch(bytes int64) error {
	return Invalid("%d bytes are coming, which this host cannot hold; send less at a time", bytes)
}
