package linkio

import (
	"context"
	"errors"
	"time"

	"github.com/tutti/tutti/transport"
)

// A Remote is a link to another host.
type Remote struct {
	transport.Link
	RoundTrip time.Duration
	// Bulk is a second link to the same peer, for the data of long messages. It may be nil.
	Bulk transport.Link
	// OpenBulk has that connected, and reports whether it is yet. It does not wait.
	OpenBulk func() bool
}

// Close closes Bulk last, since a peer that sees the first link end still reads that.
func (r *Remote) Close(ctx context.Context) error {
	err := r.Link.Close(ctx)
	if r.Bulk != nil {
		err = errors.Join(err, r.Bulk.Close(ctx))
	}
	return err
}
